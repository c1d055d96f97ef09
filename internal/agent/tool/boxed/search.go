package boxed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cordon/internal/git"
	"cordon/internal/text"
)

const (
	maxFound    = 1000 // files or lines
	maxPatterns = 64   // that braces stand for
	// maxLine is far more than is shown, so that the redactor sees whole values.
	maxLine = 32 << 10
)

// search is a walk that collects a body.
type search struct {
	Request
	Reply
	wanted *git.Ignore // nil for every file
	visit  func(path string)
	body   []byte
	found  int
}

func (s *search) add(fields ...string) {
	if s.found++; s.found > maxFound || len(s.body) > MaxFile/2 {
		s.Cut = true
		return
	}
	s.body = append(append(s.body, strings.Join(fields, "\x00")...), 0)
}

func (r Request) glob() (Reply, []byte, error) {
	s := &search{Request: r}
	s.visit = func(path string) { s.add(path) }
	err := s.run()
	return s.Reply, s.body, err
}

func (r Request) grep() (Reply, []byte, error) {
	pattern, err := regexp.Compile(r.Pattern)
	if err != nil {
		return Reply{}, nil, fmt.Errorf("the pattern is not in RE2 syntax: %w", err)
	}
	s := &search{Request: r}
	s.visit = func(path string) { s.grepFile(path, pattern) }
	if info, err := os.Lstat(r.Path); err == nil && !info.IsDir() { // one that is named is not skipped in silence
		data, err := readFile(r.Path)
		if err == nil && IsBinary(text.UTF8(data)) {
			err = fmt.Errorf("%s is a binary file", r.Path)
		}
		s.visit(r.Path)
		return s.Reply, s.body, err
	}
	err = s.run()
	return s.Reply, s.body, err
}

func (s *search) grepFile(path string, pattern *regexp.Regexp) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return
	}
	data, err := readFile(path)
	if err != nil {
		s.Skipped++
	}
	if data = text.UTF8(data); len(data) == 0 || IsBinary(data) {
		return
	}
	lines := bytes.Split(bytes.TrimSuffix(data, []byte("\n")), []byte("\n"))
	inKey := false
	for i, line := range lines {
		line = bytes.TrimSuffix(line, []byte("\r"))
		// Nothing could tell a line of a private key once it stands alone.
		switch {
		case bytes.Contains(line, []byte("PRIVATE KEY")):
			inKey = bytes.Contains(line, []byte("-----BEGIN"))
		case inKey && !bytes.Contains(bytes.TrimSpace(line), []byte(" ")):
			line = nil
		default:
			inKey = inKey && bytes.Contains(line, []byte(": ")) // a header of the block
		}
		lines[i] = line
	}
	next, until := 0, -1 // the first line not yet shown, and the last of the context
	for i := 0; i < len(lines) && !s.Cut; i++ {
		mark := "-"
		if pattern.Match(lines[i]) {
			for n := max(next, i-s.Context); n < i; n++ {
				s.addLine(path, n, mark, lines[n])
			}
			mark, until = ":", i+s.Context
		}
		if i <= until {
			s.addLine(path, i, mark, lines[i])
			next = i + 1
		}
	}
}

func (s *search) addLine(path string, index int, mark string, line []byte) {
	s.add(path, fmt.Sprint(mark, index+1, mark), string(line[:min(len(line), maxLine)]))
}

func (s *search) run() error {
	if s.Glob != "" {
		patterns, err := expand(strings.TrimPrefix(s.Glob, s.Path+"/"))
		if err != nil {
			return err
		}
		s.wanted = git.Patterns(patterns, false)
	}
	if info, err := os.Lstat(s.Path); err != nil {
		return plain(s.Path, err)
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a directory", s.Path)
	}
	var ignore *git.Ignore
	if below, ok := strings.CutPrefix(s.Path, s.Root+"/"); ok {
		dir := s.Root
		for name := range strings.SplitSeq(below, "/") {
			ignore, dir = s.push(ignore, dir), filepath.Join(dir, name)
		}
	}
	s.walk(s.Path, ignore)
	return nil
}

// push adds a directory's .gitignore. Paths are matched from the root of the file system.
func (s *search) push(ignore *git.Ignore, dir string) *git.Ignore {
	if rules, err := readFile(filepath.Join(dir, ".gitignore")); err == nil && !s.Ignored {
		return ignore.Push(dir[1:], rules)
	}
	return ignore
}

// walk goes by name, and follows no link.
func (s *search) walk(dir string, ignore *git.Ignore) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.Skipped++
	}
	ignore = s.push(ignore, dir)
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case s.Cut:
			return
		case e.Name() == ".git", path == "/proc", path == "/sys", ignore.Match(path[1:], e.IsDir()):
		case e.IsDir():
			s.walk(path, ignore)
		case s.wanted == nil || s.wanted.Match(strings.TrimPrefix(path[len(s.Path):], "/"), false):
			s.visit(path)
		}
	}
}

// expand turns a pattern with {a,b} into lines of gitignore syntax.
func expand(pattern string) (lines []string, err error) {
	if strings.HasPrefix(pattern, "/") || strings.Contains("/"+pattern, "/../") {
		return nil, errors.New("the pattern must lie beneath the directory that is searched; give another directory as path")
	}
	for todo := []string{pattern}; len(todo) > 0; todo = todo[1:] {
		p := todo[0]
		end := strings.IndexByte(p, '}')
		start := strings.LastIndexByte(p[:max(end, 0)], '{')
		if start < 0 {
			if strings.HasPrefix(p, "./") {
				p = p[1:]
			} else if strings.HasPrefix(p, "!") || strings.HasPrefix(p, "#") {
				p = `\` + p
			}
			lines = append(lines, p)
			continue
		}
		for choice := range strings.SplitSeq(p[start+1:end], ",") {
			if todo = append(todo, p[:start]+choice+p[end+1:]); len(todo)-1+len(lines) > maxPatterns {
				return nil, fmt.Errorf("the braces stand for more than %d patterns", maxPatterns)
			}
		}
	}
	return lines, nil
}
