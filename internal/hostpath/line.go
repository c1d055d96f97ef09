package hostpath

import (
	"os"
	"path/filepath"
	"strings"
)

// CheckCommand refuses a variable, such as PAGER, whose line of shell names a shunned file.
func CheckCommand(variable string) error {
	if path := named(os.Getenv(variable), Shunned); path != "" {
		return untrusted(variable, path)
	}
	return nil
}

// named returns the first exposed path that a line of shell or of options spells out, or "".
func named(line string, exposed func(string) bool) string {
	for _, word := range words(line) {
		word = os.ExpandEnv(word)
		parts := strings.FieldsFunc(word, func(c rune) bool { return strings.ContainsRune("=:;,@", c) })
		if len(word) > 2 && word[0] == '-' {
			parts = append(parts, word[2:]) // -r./hook
		}
		if dir, ok := strings.CutPrefix(word, "-I"); ok && dir != "" {
			parts = append(parts, dir+"/") // -Ilib
		}
		for _, part := range append(parts, word) {
			if rest, ok := strings.CutPrefix(part, "~/"); ok {
				part = os.Getenv("HOME") + "/" + rest
			}
			if isPath(part) && exposed(fromHere(part)) {
				return part
			}
		}
	}
	return ""
}

// isPath tells a path from a word that only could be one, such as "diff" or "s/a/b/".
func isPath(word string) bool {
	if filepath.IsAbs(word) || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") {
		return true
	} else if !strings.Contains(word, "/") {
		return false
	}
	_, err := os.Lstat(word)
	return err == nil
}

// fromHere does not clean a path: ".." after a link is the parent of the link's target.
func fromHere(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Getwd()
	return dir + "/" + path
}

// words splits a line at the blanks and operators that are not quoted, and takes the quotes off.
func words(line string) (list []string) {
	var word []byte
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line):
			i++
			word = append(word, line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 || strings.IndexByte(" \t\n|&;<>()`", c) < 0:
			word = append(word, c)
		case len(word) > 0:
			list, word = append(list, string(word)), word[:0]
		}
	}
	if len(word) > 0 {
		list = append(list, string(word))
	}
	return list
}
