package main

import "strings"

// prose makes a help text read the same as Markdown. What it has in backticks stays code.
func prose(s string) string {
	parts := strings.Split(s, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

// codes lists words, each as code.
func codes(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }

func heading(names ...string) string {
	return row(names...) + strings.Repeat("|---", len(names)) + "|\n"
}

func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return line + "\n"
}

func fenced(s string) string { return "```text\n" + s + "\n```\n" }
