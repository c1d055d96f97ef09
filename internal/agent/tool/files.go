package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

const (
	defaultLines = 2000
	maxShownLine = 2000 // bytes
)

type readArgs struct {
	Path   string `json:"path" doc:"Absolute, or from the working directory."`
	Offset int    `json:"offset,omitempty" doc:"The first line to show, from 1."`
	Limit  int    `json:"limit,omitempty" doc:"How many lines to show; 2000 by default."`
}

type writeArgs struct {
	Path    string `json:"path" doc:"Absolute, or from the working directory."`
	Content string `json:"content" doc:"All that the file is to hold."`
}

type editArgs struct {
	Path string `json:"path" doc:"Absolute, or from the working directory."`
	Old  string `json:"old_string" doc:"The exact text to replace, without line numbers. It must occur once."`
	New  string `json:"new_string" doc:"What takes its place."`
	All  bool   `json:"replace_all,omitempty" doc:"Replace every occurrence."`
}

func fileTools() []Tool {
	return []Tool{
		define("read_file", "Read a text file. Each line comes after its number and a tab. Secrets show as "+marker+".",
			func(s *Set, a readArgs) (string, error) { return s.pathSubject(a.Path) }, (*Set).readFile).reading(),
		define("write_file", "Create or replace a file, and the directories above it. To change part of a file, use edit_file.",
			func(s *Set, a writeArgs) (string, error) { return s.pathSubject(a.Path) }, (*Set).writeFile),
		define("edit_file", "Replace exact text in a file. The rest stays byte for byte, and so does its kind of line end.",
			func(s *Set, a editArgs) (string, error) { return s.pathSubject(a.Path) }, (*Set).editFile),
	}
}

// ReadFile returns at most limit bytes of a text file as the box sees it,
// redacted. It is decided and logged like a call of read_file. The error of a
// file that does not exist is fs.ErrNotExist.
func (s *Set) ReadFile(ctx context.Context, path string, limit int) (string, error) {
	if err := s.admit(ctx, "read_file", s.fromRoot(s.absolute(path))); err != nil {
		return "", err
	}
	content, err := s.readText(ctx, path)
	if len(content) > limit {
		content = clip(content, limit) + "\n[cordon: the rest is cut]"
	}
	return strings.ToValidUTF8(content, "\uFFFD"), err
}

// readText redacts a file whole, so that no page of it shows half a secret.
func (s *Set) readText(ctx context.Context, path string) (string, error) {
	_, data, err := s.onPath(ctx, "read_file", &boxed.Request{Op: boxed.Read, Path: s.absolute(path)})
	if err != nil {
		return "", err
	}
	if data = text.UTF8(data); boxed.IsBinary(data) {
		return "", fmt.Errorf("%s is a binary file; look at it with a command such as file or od", path)
	}
	return strings.ReplaceAll(s.Redact(string(data)), "\r\n", "\n"), nil
}

func (s *Set) readFile(ctx context.Context, a readArgs) (string, error) {
	content, err := s.readText(ctx, a.Path)
	if err != nil {
		return "", err
	}
	return numbered(content, max(a.Offset, 1), cmp.Or(a.Limit, defaultLines))
}

func numbered(content string, first, limit int) (string, error) {
	var out strings.Builder
	total, last := 0, 0
	for line := range strings.Lines(content) {
		if total++; total >= first && total-first < limit && out.Len() < pageSize {
			_, _ = fmt.Fprintf(&out, "%d\t%s\n", total, clipLine(strings.TrimSuffix(line, "\n"), maxShownLine))
			last = total
		}
	}
	switch {
	case total == 0:
		return "[cordon: the file is empty]", nil
	case last == 0:
		return "", fmt.Errorf("the file has only %s", text.Count(total, "line"))
	case last < total:
		_, _ = fmt.Fprintf(&out, "[cordon: the file has %d lines; go on with offset %d]\n", total, last+1)
	}
	return out.String(), nil
}

func clipLine(line string, most int) string {
	if len(line) <= most {
		return line
	}
	return fmt.Sprintf("%s [cordon: %d more bytes in this line]", clip(line, most), len(line)-most)
}

func (s *Set) writeFile(ctx context.Context, a writeArgs) (string, error) {
	if strings.HasSuffix(a.Path, "/") {
		return "", fmt.Errorf("%s names a directory; one is made when a file in it is written", a.Path)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	r := boxed.Request{Op: boxed.Read, Path: s.absolute(a.Path)}
	if strings.Contains(a.Content, marker) {
		_, old, err := s.onPath(ctx, "write_file", &r)
		if err == nil && s.holdsSecret(string(text.UTF8(old))) {
			err = errHoldsSecret()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	r.Op, r.Content = boxed.Write, []byte(a.Content)
	if _, _, err := s.onPath(ctx, "write_file", &r); err != nil {
		return "", err
	}
	out := fmt.Sprintf("wrote %s to %s", text.Count(len(a.Content), "byte"), a.Path)
	if strings.Contains(a.Content, marker) {
		out += "; it holds the very text " + marker + ", and no secret in its place"
	}
	return out, nil
}

// holdsSecret reports whether the model sees a file redacted. The marker must
// not go into such a file, where it would stand for the real value.
func (s *Set) holdsSecret(content string) bool { return s.Redact(content) != content }

func errHoldsSecret() error {
	return fault.New("nothing was written: the file holds a secret that you see as %s, and that text is not in the file", marker).
		Hint("use edit_file on the text before or after it, and leave %s out of old_string and new_string", marker)
}

func (s *Set) editFile(ctx context.Context, a editArgs) (string, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	r := boxed.Request{Op: boxed.Read, Path: s.absolute(a.Path)}
	_, data, err := s.onPath(ctx, "edit_file", &r)
	if err != nil {
		return "", err
	}
	if boxed.IsBinary(data) {
		return "", fmt.Errorf("%s is binary or UTF-16, so it cannot be edited as text", a.Path)
	}
	before := string(data)
	after, count, err := a.apply(before)
	quotes, adds := count == 0 && strings.Contains(a.Old, marker), strings.Count(a.New, marker) > strings.Count(a.Old, marker)
	if (quotes || adds) && s.holdsSecret(before) {
		err = errHoldsSecret()
	}
	if err != nil {
		return "", err
	}
	r.Op, r.Content, r.Replaces = boxed.Write, []byte(after), fsx.Sum(data)
	if _, _, err := s.onPath(ctx, "edit_file", &r); err != nil {
		return "", err
	}
	return fmt.Sprintf("made %s in %s", text.Count(count, "replacement"), a.Path), nil
}

// apply makes the edit. The model sees every line end as LF, so its text is
// tried with the file's commoner kind first, and then with the other.
func (a editArgs) apply(content string) (after string, count int, err error) {
	if a.Old == "" || a.Old == a.New {
		return "", 0, errors.New("old_string must not be empty, nor the same as new_string")
	}
	ends := []string{"\n", "\r\n"}
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		ends = []string{"\r\n", "\n"}
	}
	for _, end := range ends {
		convert := strings.NewReplacer("\r\n", end, "\n", end)
		from, to := convert.Replace(a.Old), convert.Replace(a.New)
		switch count = strings.Count(content, from); {
		case count == 0:
		case count > 1 && !a.All:
			return "", count, fmt.Errorf("old_string occurs %d times; add the lines around it, or set replace_all", count)
		case len(content)+count*(len(to)-len(from)) > boxed.MaxFile:
			return "", count, fmt.Errorf("the file would grow past %s", text.Size(boxed.MaxFile))
		default:
			return strings.ReplaceAll(content, from, to), count, nil
		}
	}
	if strings.ContainsRune(a.Old, utf8.RuneError) && !utf8.ValidString(content) {
		return "", 0, errors.New("the file is not UTF-8; leave the characters that show as \uFFFD out of old_string")
	}
	return "", 0, errors.New("old_string is not in the file; read it again, and mind the white space")
}
