package page

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"cordon/internal/text"
)

// The bounds of all the patches on a page, and of one file and one line.
const (
	maxFiles     = 500
	maxLines     = 20_000
	maxBytes     = 2 << 20
	maxFileLines = 2000
	maxLine      = 2000
)

// Patch is one set of changes, in git's format.
type Patch struct {
	Title string
	// Warnings say what a patch cannot.
	Warnings []string
	// Text is nil if the patch is not kept.
	Text io.Reader
}

// file is one file's part of a patch.
type file struct {
	name           string
	rows           []row
	added, removed int
	left           int // lines for which there was no room
	inHunk, binary bool
	old, new       int // the number of the next line
}

type row struct {
	class    string
	old, new int
	text     string
	left     int // bytes
}

func (w *writer) patch(p Patch) error {
	w.printf("<h3>%s</h3>\n", p.Title)
	for _, warning := range p.Warnings {
		w.printf("<p class=warning>%s</p>\n", warning)
	}
	if p.Text == nil {
		return nil
	}
	var f *file
	left := 0
	for r := bufio.NewReaderSize(p.Text, 64<<10); ; {
		line, cut, err := readLine(r)
		// A line of content has a sign before it, so it cannot pass for this one.
		names, starts := strings.CutPrefix(strings.TrimPrefix(line, "# "), "diff --git ")
		if f != nil && (starts || err != nil) && !w.file(f) {
			left++
		}
		switch {
		case errors.Is(err, io.EOF):
			if f == nil {
				w.printf("<p class=faint>No file's content changes.</p>\n")
			} else if left > 0 {
				w.printf("<p class=gap>Left out: %s. The archive has the whole patch.</p>\n", text.Count(left, "more file"))
			}
			return nil
		case err != nil:
			return err
		case starts:
			f = &file{name: fileName(names)}
		case f != nil:
			w.add(f, strings.TrimPrefix(line, "# "), cut)
		}
	}
}

// readLine returns the beginning of a line, and how many bytes follow that.
func readLine(r *bufio.Reader) (line string, cut int, err error) {
	part, err := r.ReadSlice('\n')
	line, size := string(part[:min(len(part), maxLine)]), len(part)
	for errors.Is(err, bufio.ErrBufferFull) {
		part, err = r.ReadSlice('\n')
		size += len(part)
	}
	line = strings.TrimSuffix(line, "\n")
	return line, max(0, size-1-len(line)), err
}

// fileName turns "a/x b/x" into "x". The two names of a rename stay.
func fileName(names string) string {
	half := len(names) / 2
	if old := names[:half]; names[half:] == " "+strings.Replace(old, "a/", "b/", 1) {
		return strings.Replace(old, "a/", "", 1)
	}
	return names
}

func (w *writer) add(f *file, line string, cut int) {
	r := row{class: "head", text: line, left: cut}
	switch {
	case f.binary:
		return
	case strings.HasPrefix(line, "@@ -"):
		_, after, _ := strings.Cut(line, " +")
		_, _ = fmt.Sscanf(line, "@@ -%d", &f.old) // a number that is not there is not shown
		_, _ = fmt.Sscanf(after, "%d", &f.new)
		r.class, f.inHunk = "range", true
	case !f.inHunk && line == "GIT binary patch":
		r.text, f.binary = "a binary file, which is not shown", true
	case !f.inHunk && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "index ")):
		return
	case strings.HasPrefix(line, "+"):
		r.class, r.new = "added", f.new
		f.added, f.new = f.added+1, f.new+1
	case strings.HasPrefix(line, "-"):
		r.class, r.old = "removed", f.old
		f.removed, f.old = f.removed+1, f.old+1
	case strings.HasPrefix(line, " "):
		r.class, r.old, r.new = "context", f.old, f.new
		f.old, f.new = f.old+1, f.new+1
	}
	if len(f.rows) == maxFileLines || w.files == 0 || w.lines == 0 || w.bytes <= 0 {
		f.left++
		return
	}
	f.rows, w.lines, w.bytes = append(f.rows, r), w.lines-1, w.bytes-len(line)
}

// file reports whether there was room.
func (w *writer) file(f *file) bool {
	if w.files == 0 {
		return false
	}
	w.files--
	w.printf("<details open><summary><code>%s</code> <span class=plus>+%d</span> <span class=minus>−%d</span></summary><table class=diff>\n", f.name, f.added, f.removed)
	for _, r := range f.rows {
		w.printf("<tr class=%s>", r.class)
		for _, n := range []int{r.old, r.new} {
			if w.printf("<td>"); n > 0 {
				w.printf("%d", n)
			}
		}
		sign := 0
		if r.old+r.new > 0 {
			sign = 1
		}
		if w.printf("<td>%s<td><code>%s</code>", r.text[:sign], r.text[sign:]); r.left > 0 {
			w.printf(" <span class=gap>%s left out</span>", text.Count(r.left, "byte"))
		}
		w.printf("\n")
	}
	if f.left > 0 {
		w.printf("<tr><td><td><td><td class=gap>%s left out\n", text.Count(f.left, "more line"))
	}
	w.printf("</table></details>\n")
	return true
}
