package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/cli"
)

// manDate reads SOURCE_DATE_EPOCH. Without it the pages have no date, so that
// they never depend on the clock.
func manDate(epoch string) (string, error) {
	if epoch == "" {
		return "", nil
	}
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return "", fmt.Errorf("SOURCE_DATE_EPOCH is %q, and not a number of seconds", epoch)
	}
	return time.Unix(seconds, 0).UTC().Format(time.DateOnly), nil
}

// manPages returns a page of section 1 for each command, by the name of its file.
func manPages(date string) map[string]string {
	pages := map[string]string{}
	for _, cmd := range family(cli.Tree()) {
		pages[manName(cmd)+".1"] = manPage(cmd, date)
	}
	return pages
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func manPage(cmd *cobra.Command, date string) string {
	var b strings.Builder
	e := cli.Describe(cmd)
	section := func(title string) { fmt.Fprintf(&b, ".SH %q\n", title) }
	verbatim := func(s string) { fmt.Fprintf(&b, ".nf\n%s\n.fi\n", roff(s)) }
	item := func(term, meaning string) { fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(meaning)) }

	fmt.Fprintf(&b, ".TH %q 1 %q cordon \"cordon manual\"\n.nh\n.ad l\n", strings.ToUpper(manName(cmd)), date)
	section("NAME")
	fmt.Fprintf(&b, "%s \\- %s\n", manName(cmd), roff(cmd.Short))
	section("SYNOPSIS")
	verbatim(strings.Join(e.Synopsis, "\n"))
	section("DESCRIPTION")
	for _, paragraph := range e.Paragraphs {
		fmt.Fprintf(&b, ".PP\n%s\n", roff(paragraph))
	}
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(&b, ".PP\nAlso called %s.\n", roff(strings.Join(cmd.Aliases, ", ")))
	}
	for i, child := range e.Commands {
		if i == 0 {
			section("COMMANDS")
		}
		item(manName(child)+"(1)", child.Short)
	}
	for i, f := range e.Flags {
		if i == 0 {
			section("OPTIONS")
		}
		item(f.Spelling, f.Meaning)
	}
	if cmd.Example != "" {
		section("EXAMPLES")
		verbatim(e.Example)
	}
	if cmd.HasParent() {
		section("SEE ALSO")
		fmt.Fprintf(&b, "\\fB%s\\fR(1)\n", roff(manName(cmd.Parent())))
	}
	return b.String()
}

// roff makes text print as it is, so that a flag or a quote can be pasted into a shell.
func roff(s string) string {
	var b strings.Builder
	for i, r := range s {
		switch at := strings.IndexRune("\\-'`^~", r); {
		case at >= 0:
			b.WriteString([]string{`\e`, `\-`, `\(aq`, `\(ga`, `\(ha`, `\(ti`}[at])
		case r == '.' && (i == 0 || s[i-1] == '\n'):
			b.WriteString(`\&.`)
		case r > '~':
			fmt.Fprintf(&b, `\[u%04X]`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
