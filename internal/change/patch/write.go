package patch

import (
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // Git names objects so; nothing here relies on it.
	"crypto/sha256"
	"encoding/ascii85"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cordon/internal/change/lines"
)

type writer struct {
	Format
	emit func(Kind, string)
}

func (w writer) header(format string, args ...any) { w.emit(Header, fmt.Sprintf(format, args...)) }

func (w writer) file(d *Diff, old, now side, hunks []Hunk) error {
	if old.mode == now.mode && (old.mode == 0 || d.From == nil && !d.Binary && len(hunks) == 0) {
		return nil // only the notes can tell of it
	}
	w.header("diff --git %s %s", Quote("a/"+old.path), Quote("b/"+now.path))
	switch {
	case old.mode == 0:
		w.header("new file mode %o", now.mode)
	case now.mode == 0:
		w.header("deleted file mode %o", old.mode)
	case old.mode != now.mode:
		w.header("old mode %o", old.mode)
		w.header("new mode %o", now.mode)
	}
	if d.From != nil {
		w.header("similarity index %d%%", d.Similarity)
		w.header("rename from %s", Quote(old.path))
		w.header("rename to %s", Quote(now.path))
	}
	switch {
	case d.Binary && (w.Brief || max(old.size(), now.size()) > BinaryLimit):
		w.header("Binary files %s and %s differ", old.label("a/"), now.label("b/"))
		return nil
	case !d.Binary && len(hunks) == 0 && old.mode != 0 && now.mode != 0:
		return nil
	}
	if err := w.index(old, now, d.Binary); err != nil {
		return err
	}
	if d.Binary {
		w.header("GIT binary patch")
		if err := w.literal(now); err != nil {
			return err
		}
		return w.literal(old) // for git apply -R
	}
	if len(hunks) > 0 {
		w.header("--- %s", withTab(old.label("a/")))
		w.header("+++ %s", withTab(now.label("b/")))
	}
	for _, h := range hunks {
		w.hunk(h)
	}
	return nil
}

func (s side) label(prefix string) string {
	if s.mode == 0 {
		return "/dev/null"
	}
	return Quote(prefix + s.path)
}

// withTab marks the end of a name with spaces in it, as git does.
func withTab(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// Quote spells a path as git does: as it is if it is plain ASCII, and
// otherwise as a C string. The result is safe on a terminal.
func Quote(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			b.WriteString(`\` + `abtnvfr"\`[i:i+1])
		} else if c < ' ' || c > '~' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() == len(path) {
		return path
	}
	return `"` + b.String() + `"`
}

// index writes the object names, which git needs in full for binary content.
func (w writer) index(old, now side, full bool) error {
	var ids [2]string
	for i, s := range []side{old, now} {
		h := sha1.New() //nolint:gosec // See the import.
		if w.SHA256 {
			h = sha256.New()
		}
		id := make([]byte, h.Size())
		if s.mode != 0 {
			fmt.Fprintf(h, "blob %d\x00", s.size())
			if _, err := io.Copy(h, s.content.Reader()); err != nil {
				return err
			}
			id = h.Sum(nil)
		}
		if ids[i] = hex.EncodeToString(id); !full {
			ids[i] = ids[i][:12]
		}
	}
	if old.mode == now.mode {
		ids[1] += fmt.Sprintf(" %o", now.mode)
	}
	w.header("index %s..%s", ids[0], ids[1])
	return nil
}

// Unified returns the plain unified diff of two texts at a path, or "" if they
// are the same.
func Unified(path, old, now string) string {
	if old == now {
		return ""
	}
	var out strings.Builder
	w := writer{emit: func(_ Kind, line string) { out.WriteString(line + "\n") }}
	w.header("--- %s", Quote("a/"+path))
	w.header("+++ %s", Quote("b/"+path))
	for _, h := range hunks(lines.Split([]byte(old)), lines.Split([]byte(now))) {
		w.hunk(h)
	}
	return out.String()
}

func (w writer) hunk(h Hunk) {
	span := func(start, count int) string {
		switch count {
		case 0:
			return strconv.Itoa(start) + ",0"
		case 1:
			return strconv.Itoa(start + 1)
		}
		return fmt.Sprintf("%d,%d", start+1, count)
	}
	w.emit(Range, "@@ -"+span(h.OldStart, h.OldCount)+" +"+span(h.NewStart, h.NewCount)+" @@")
	for _, line := range h.Lines {
		text, ended := strings.CutSuffix(line.Text, "\n")
		w.emit(Context+Kind(strings.IndexByte(" +-", line.Op)), string(line.Op)+text)
		if !ended {
			w.emit(Context, `\ No newline at end of file`)
		}
	}
}

// literal writes whole content: deflated, then in lines of base 85.
func (w writer) literal(s side) error {
	w.header("literal %d", s.size())
	out := &base85{emit: w.emit}
	z, err := zlib.NewWriterLevel(out, zlib.BestSpeed)
	if err == nil && s.content != nil {
		_, err = io.Copy(z, s.content.Reader())
	}
	if err == nil {
		err = z.Close()
	}
	out.flush()
	w.emit(Context, "")
	return err
}

// base85 is git's encoding: a letter for the number of bytes in the line, then
// Ascii85 in another alphabet and with no short form for zeros.
type base85 struct {
	emit func(Kind, string)
	buf  [52]byte
	n    int
}

func (b *base85) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(b.buf[b.n:], rest)
		if b.n, rest = b.n+n, rest[n:]; b.n == len(b.buf) {
			b.flush()
		}
	}
	return len(p), nil
}

func (b *base85) flush() {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if b.n == 0 {
		return
	}
	clear(b.buf[b.n:])
	line := append(make([]byte, 0, 66), alphabet[9+b.n])
	for i := 0; i < b.n; i += 4 {
		var group [5]byte
		ascii85.Encode(group[:], b.buf[i:i+4])
		if group[0] == 'z' {
			copy(group[:], "!!!!!")
		}
		for _, c := range group {
			line = append(line, alphabet[c-'!'])
		}
	}
	b.emit(Context, string(line))
	b.n = 0
}
