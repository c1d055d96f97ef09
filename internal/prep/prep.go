// Package prep works out what a command that runs on the host takes from a
// project, so that trust can be bound to that content.
package prep

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/inputs"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// Files maps paths from the top of the project to what identifies their content.
type Files map[string]string

// Bind returns the files on which the project's prep commands depend: their inputs,
// their programs, and the files that their arguments name.
func Bind(root string, preps []policy.SourcedPrep) (Files, error) {
	return bind(root, preps, func(path string) bool {
		info, err := os.Stat(filepath.Join(root, path))
		return err == nil && !info.IsDir()
	})
}

// Changed lists the files that are not as Bind found them. An argument that
// named no file then is taken for the name of an output.
func Changed(root string, preps []policy.SourcedPrep, bound Files) (paths []string, err error) {
	now, err := bind(root, preps, func(path string) bool { return bound[path] != "" })
	return now.Differences(bound), err
}

// Differences lists the paths that are in one alone, or differ.
func (f Files) Differences(other Files) (paths []string) {
	for _, files := range []Files{f, other} {
		for path := range files {
			if f[path] != other[path] {
				paths = append(paths, path)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func bind(root string, preps []policy.SourcedPrep, isInput func(path string) bool) (Files, error) {
	top, err := fsx.Open(root)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	files := Files{}
	for _, p := range preps {
		if !p.OfProject {
			continue
		}
		// Nothing leaves the program out.
		lists := [][]string{policy.Spell(p.Inputs), nil}
		for i, word := range p.Run {
			switch path, ok := inProject(root, word); {
			case !ok:
			case i == 0 && strings.Contains(word, "/"):
				lists[1] = []string{inputs.Literal(path)}
			case i > 0 && isInput(path) && slices.Contains(strings.Split(word, "/"), ".."):
				return nil, fault.Usage("%s: prep: a link could make %s lead elsewhere", p.Source, word).Hint("write it as %s", path)
			case i > 0 && isInput(path):
				lists[0] = append(lists[0], inputs.Literal(path))
			}
		}
		for _, patterns := range lists {
			found, err := inputs.Find(top, patterns)
			if err != nil {
				return nil, fmt.Errorf("%s: prep: %w", p.Source, err)
			}
			for _, f := range found {
				if files[f.Path] = f.Sum; f.Link {
					return nil, fault.New("%s: prep depends on %s, which is a link, and trust cannot cover where that leads", p.Source, f.Path).
						Hint("name the file itself")
				}
			}
		}
	}
	return files, nil
}

func inProject(root, word string) (path string, ok bool) {
	if filepath.IsAbs(word) {
		return strings.CutPrefix(filepath.Clean(word), root+"/")
	}
	path, ok = strings.CutPrefix(filepath.Join(root, word), root+"/")
	return path, ok && inputs.Check(inputs.Literal(path)) == nil
}

// Host is where a prep command runs.
type Host struct {
	// Root is the project, and Write what else boxes may write to.
	Root  string
	Write []string
	// Dir is the working directory.
	Dir string
}

// Path returns a PATH without the directories whose content a repository or a box chooses.
func (h Host) Path(path string) string { return view.HostPath(path, h.Root, h.Write) }

// Program finds a command's program. If a box could have changed it, it must be among those bound.
func (h Host) Program(name, path string, bound Files) (string, error) {
	var program string
	if !strings.Contains(name, "/") {
		dirs := filepath.SplitList(path)
		at := slices.IndexFunc(dirs, func(dir string) bool {
			info, err := os.Stat(filepath.Join(dir, name))
			return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		})
		if at < 0 {
			return "", fault.New("%s: command not found", name).Hint("prep does not look in the project; write a script of the project as ./%s", name)
		}
		program = filepath.Join(dirs[at], name)
	} else if program = filepath.Clean(name); !filepath.IsAbs(name) {
		program = filepath.Join(h.Dir, name)
	}
	if info, err := os.Stat(program); err != nil {
		return "", fault.New("%s: %w", program, errors.Unwrap(err)).Hint("put the program there, or correct the prep's `run`")
	} else if info.Mode()&0o111 == 0 {
		return "", fault.New("%s is not executable", program).Hint("make it so with chmod +x, or put its interpreter first in `run`")
	}
	if place := view.Exposed(program, h.Root, h.Write); place != "" && bound[strings.TrimPrefix(program, h.Root+"/")] == "" {
		return "", fault.New("%s lies in %s, where a box could have changed it", program, place).
			Hint("only a project's own %s can run a file of that project, since trust then covers it", policy.ProjectFile)
	}
	return program, nil
}

// Summary names the first of some paths.
func Summary(paths []string) string {
	const most = 5
	var more string
	if len(paths) > most {
		more = fmt.Sprintf(", and %d more", len(paths)-most)
	}
	return strings.Join(paths[:min(len(paths), most)], ", ") + more
}
