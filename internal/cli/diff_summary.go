package cli

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"cordon/internal/change/patch"
	"cordon/internal/text"
)

// writeStat is diff --stat.
func (d *differ) writeStat(out *bufio.Writer) error {
	const widestName, widestBar = 60, 40
	type row struct {
		name           string
		added, removed int
		binary         bool
	}
	var rows []row
	var total row
	width, most := 0, 0
	err := d.each(func(diff *patch.Diff) error {
		d.warn(out, diff)
		name := diff.Path
		if diff.From != nil {
			name = diff.From.Path + " => " + name
		}
		r := row{text.Escape(name), diff.Added, diff.Removed, diff.Binary}
		rows, total.added, total.removed = append(rows, r), total.added+r.added, total.removed+r.removed
		width, most = max(width, min(utf8.RuneCountInString(r.name), widestName)), max(most, r.added+r.removed)
		return nil
	})
	if err != nil {
		return err
	}
	bar := func(sgr, mark string, lines int) string {
		scale := max(most, widestBar)
		return d.paint(sgr, strings.Repeat(mark, (lines*widestBar+scale-1)/scale))
	}
	for _, r := range rows {
		count := fmt.Sprintf("%*d %s%s", len(strconv.Itoa(most)), r.added+r.removed, bar(sgrGreen, "+", r.added), bar(sgrRed, "-", r.removed))
		if r.binary {
			count = "Bin"
		}
		fmt.Fprintf(out, " %-*s | %s\n", width, r.name, strings.TrimSuffix(count, " "))
	}
	_, err = fmt.Fprintf(out, " %s changed, %s(+), %s(-)\n",
		text.Count(len(rows), "file"), text.Count(total.added, "insertion"), text.Count(total.removed, "deletion"))
	return err
}

// writeNames is diff --name-status. In a pipe a name is its own bytes, unless
// those would break the line up.
func (d *differ) writeNames(out *bufio.Writer, nul bool) error {
	between, end := "\t", "\n"
	if nul = nul && !d.terminal; nul {
		between, end = "\x00", "\x00"
	}
	for _, f := range d.files {
		fields := []string{strings.ToUpper(string(f.Status[:1])), f.Path}
		if f.From != nil {
			fields = []string{fmt.Sprintf("R%03d", f.Similarity), f.From.Path, f.Path}
		}
		for i, field := range fields {
			if !nul && strings.ContainsAny(field, "\t\n\"") {
				fields[i] = patch.Quote(field)
			}
		}
		if _, err := out.WriteString(d.paint("", strings.Join(fields, between)) + end); err != nil {
			return err
		}
	}
	return nil
}
