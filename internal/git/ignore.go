package git

import (
	"os"
	"path/filepath"
	"strings"
)

// Limits of one ignore file. What lies past them ignores nothing, so a file
// can show up as a change because of them, but never go missing.
const (
	MaxIgnoreFile  = 1 << 20
	maxPatternSize = 4096
)

// Ignore is a stack of gitignore files. It never changes, so a walker keeps
// one for each directory that it is in. A nil *Ignore ignores nothing.
//
// Paths are relative to the top of the work tree, with no slash at either end.
type Ignore struct {
	parent *Ignore
	prefix string // the file's directory and a slash; empty at the top
	rules  []rule
	fold   bool
}

type rule struct {
	glob                       glob
	negated, dirOnly, anchored bool // anchored: matched against the path, not the last part
}

// Excludes returns the rules that rank below every .gitignore: the user's
// global ignore file and the repository's info/exclude. r may be nil.
func Excludes(r *Repo) *Ignore {
	texts, fold := ExcludeTexts(r)
	ignore := &Ignore{fold: fold}
	for _, text := range texts {
		ignore = ignore.Push("", []byte(text))
	}
	return ignore
}

// ExcludeTexts returns the files that Excludes reads, and whether case is ignored.
func ExcludeTexts(r *Repo) (texts []string, fold bool) {
	l := loader{repo: r, home: os.Getenv("HOME")}
	l.loadUser(os.Getenv)
	l.loadRepo()
	files := []string{l.settings.excludesFile(l.home, os.Getenv)}
	if r != nil {
		if !filepath.IsAbs(files[0]) {
			files[0] = filepath.Join(r.Top, files[0])
		}
		files = append(files, r.Common+"/info/exclude")
	}
	for _, path := range files {
		data, _ := readFile(path, MaxIgnoreFile)
		texts = append(texts, string(data))
	}
	return texts, l.settings.enabled("core", "ignorecase")
}

// Patterns returns a matcher for a plain list in gitignore syntax. With fold,
// ASCII letters match in either case.
func Patterns(patterns []string, fold bool) *Ignore {
	ignore := &Ignore{fold: fold}
	for _, p := range patterns {
		ignore.add(p)
	}
	return ignore
}

// Push returns the stack with the .gitignore of dir ("" for the top) added.
func (ig *Ignore) Push(dir string, content []byte) *Ignore {
	if len(content) == 0 || len(content) > MaxIgnoreFile {
		return ig
	}
	top := &Ignore{parent: ig, fold: ig != nil && ig.fold}
	if dir != "" && dir != "." {
		top.prefix = dir + "/"
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		if !strings.HasPrefix(line, "#") {
			top.add(trimSpaces(strings.TrimSuffix(line, "\r")))
		}
	}
	return top
}

// trimSpaces drops trailing spaces, apart from one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

func (ig *Ignore) add(pattern string) {
	var r rule
	pattern, r.negated = strings.CutPrefix(pattern, "!")
	pattern, r.dirOnly = strings.CutSuffix(pattern, "/")
	if pattern == "" || len(pattern) > maxPatternSize {
		return
	}
	r.anchored = strings.Contains(pattern, "/")
	if r.glob = compileGlob(strings.TrimPrefix(pattern, "/"), ig.fold); r.glob != nil {
		ig.rules = append(ig.rules, r)
	}
}

// Match reports whether the rules ignore path itself. It is for a walker, who
// knows already that no directory above path is ignored.
func (ig *Ignore) Match(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; ig != nil; ig = ig.parent {
		relative, ok := strings.CutPrefix(path, ig.prefix)
		for i := len(ig.rules) - 1; ok && i >= 0; i-- {
			r := &ig.rules[i]
			if r.dirOnly && !isDir {
				continue
			}
			if r.anchored && r.glob.match(relative) || !r.anchored && r.glob[0].match(name) {
				return !r.negated
			}
		}
	}
	return false
}

// Covers reports whether the rules ignore path or a directory above it.
func (ig *Ignore) Covers(path string, isDir bool) bool {
	for i := range len(path) {
		if path[i] == '/' && ig.Match(path[:i], true) {
			return true
		}
	}
	return ig.Match(path, isDir)
}
