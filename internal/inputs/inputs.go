// Package inputs finds the files of a tree that a list of patterns names, and
// identifies their content. The tree may be hostile: no link is followed, and the
// work is bounded.
//
// A pattern is a path from the top of the tree. Within one name it may use *, ?
// and [a-z]. The name ** stands for any number of directories, but not for .git.
// A directory stands for all beneath it. A pattern that begins with ! leaves out
// what it names, wherever it is in the list. Only the directories that a pattern
// leads through are read.
package inputs

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// The limits of one call of Find.
const (
	maxEntries = 200_000
	maxBytes   = 1 << 30
	maxDepth   = 64
	maxPattern = 1024
)

// File is one thing that was found.
type File struct {
	Path string
	// Sum identifies the kind, the content, and whether it is executable.
	Sum string
	// Link marks a symbolic link, whose content is its text. One that a pattern
	// would have led through is listed too.
	Link bool
}

// Check says what is wrong with a pattern.
func Check(pattern string) error {
	_, err := split(strings.TrimPrefix(pattern, "!"))
	return err
}

func split(pattern string) ([]string, error) {
	names := strings.Split(path.Clean(pattern), "/")
	if pattern == "" || len(pattern) > maxPattern || pattern[0] == '/' || names[0] == "~" || slices.Contains(strings.Split(pattern, "/"), "..") ||
		strings.Contains(pattern, "\x00") {
		return nil, fmt.Errorf("%.100q names no file of the project: write it from the top, as web/package.json", pattern)
	}
	for _, name := range names {
		if _, err := path.Match(name, ""); err != nil || name != "**" && strings.Contains(name, "**") {
			return nil, fmt.Errorf("%.100q is not a pattern: use *, ? and [a-z] within a name, and ** for a whole one", pattern)
		}
	}
	if names[0] == "." {
		names[0] = "**"
	}
	return names, nil
}

// Literal returns the pattern that names exactly one path.
func Literal(path string) string {
	return "./" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

// position is how far a pattern has been matched.
type position struct{ pattern, name int }

type finder struct {
	patterns [][]string
	negated  []bool
	found    []File
	entries  int
	bytes    int64
}

// Find lists what the patterns name, in an order that depends on the paths alone.
func Find(top *fsx.Dir, patterns []string) ([]File, error) {
	var f finder
	at := map[position]bool{}
	for i, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		names, err := split(pattern)
		if err != nil {
			return nil, err
		}
		f.patterns, f.negated = append(f.patterns, names), append(f.negated, negated)
		f.reach(at, position{i, 0})
	}
	err := f.walk(top, "", at)
	return f.found, err
}

// reach adds a position, and those that follow if a ** stands for nothing.
func (f *finder) reach(at map[position]bool, p position) {
	for names := f.patterns[p.pattern]; ; p.name++ {
		if at[p] = true; p.name >= len(names)-1 || names[p.name] != "**" {
			return
		}
	}
}

// step returns the positions beneath a name, and whether it is itself named. It
// returns none if the name is left out, or if no pattern leads there.
func (f *finder) step(at map[position]bool, name string) (next map[position]bool, named, led bool) {
	next = map[position]bool{}
	wanted := false
	for p := range at {
		names, negated := f.patterns[p.pattern], f.negated[p.pattern]
		switch {
		case p.name == len(names):
		case names[p.name] != "**":
			if ok, _ := path.Match(names[p.name], name); !ok {
				continue
			}
			p.name, led = p.name+1, led || !negated
		case name == ".git":
			continue
		}
		whole := p.name == len(names) || p.name == len(names)-1 && names[p.name] == "**" && at[p]
		if whole && negated {
			return nil, false, false
		}
		f.reach(next, p)
		named, wanted = named || whole, wanted || !negated
	}
	if !wanted {
		return nil, false, false
	}
	return next, named, led
}

// candidates lists a directory only if a pattern has a wildcard there.
func (f *finder) candidates(dir *fsx.Dir, at map[position]bool) (names []string, err error) {
	literal := map[string]bool{}
	for p := range at {
		switch pattern := f.patterns[p.pattern]; {
		case f.negated[p.pattern]:
		case p.name < len(pattern) && !strings.ContainsAny(pattern[p.name], `*?[\`):
			literal[pattern[p.name]] = true
		default:
			entries, err := dir.List()
			for _, e := range entries {
				names = append(names, e.Name)
			}
			return names, err
		}
	}
	return slices.Sorted(maps.Keys(literal)), nil
}

func (f *finder) walk(dir *fsx.Dir, prefix string, at map[position]bool) error {
	names, err := f.candidates(dir, at)
	if err != nil {
		return fmt.Errorf("%s: %w", path.Clean(prefix), err)
	}
	if f.entries += len(names); f.entries > maxEntries || strings.Count(prefix, "/") > maxDepth {
		return tooMuch(prefix)
	}
	for _, name := range names {
		next, named, led := f.step(at, name)
		if next == nil {
			continue
		}
		switch st, err := dir.Lstat(name); {
		case err != nil:
			return fmt.Errorf("%s: %w", prefix+name, err)
		case st.Kind == fsx.Directory:
			sub, err := dir.Sub(name)
			if err != nil {
				return fmt.Errorf("%s: %w", prefix+name, err)
			}
			err = f.walk(sub, prefix+name+"/", next)
			if sub.Close(); err != nil {
				return err
			}
		case st.Kind == fsx.Link && led, st.Kind != fsx.Absent && named:
			if err := f.add(dir, prefix, name, st); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) add(dir *fsx.Dir, prefix, name string, st fsx.Stat) error {
	file := File{Path: prefix + name, Sum: "special", Link: st.Kind == fsx.Link}
	if st.Kind == fsx.File || file.Link {
		content, err := dir.Open(name)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		defer content.Close()
		if f.bytes += min(content.Size, maxBytes+1); f.bytes > maxBytes {
			return tooMuch(file.Path)
		}
		if file.Sum, err = content.Sum(); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		if file.Link {
			file.Sum += " link"
		} else if st.Mode&0o100 != 0 {
			file.Sum += " executable"
		}
	}
	f.found = append(f.found, file)
	return nil
}

func tooMuch(at string) error {
	return fault.New("the inputs are over the limit of %d entries, %d levels or 1 GB, at %.200s", maxEntries, maxDepth, path.Clean(at)).
		Hint(`narrow the patterns, or leave a directory out, as in "!**/node_modules"`)
}

// Digest identifies what Find returned.
func Digest(files []File) string {
	var list []byte
	for _, f := range files {
		list = fmt.Appendf(list, "%q %s\n", f.Path, f.Sum)
	}
	return fsx.Sum(list)
}
