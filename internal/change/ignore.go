package change

import (
	"path"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// rules is the state of git's ignore rules at one place in a walk.
type rules struct {
	ignore  *git.Ignore
	top     *git.Ignore // the rules that rank below every .gitignore
	ignored bool        // this path, or one above it, matches
	off     bool        // inside a nested git directory, where nothing is ignored
}

// at returns the rules at p, an entry of the current directory.
func (r rules) at(p string, isDir bool) rules {
	r.off = r.off || !r.ignored && path.Base(p) == ".git"
	r.ignored = r.ignored || !r.off && r.ignore.Match(p, isDir)
	return r
}

// enter returns the rules inside the directory at, with its .gitignore as the
// box sees it. Under a directory that the box has deleted the host's still
// counts, so that deleting it spares what was ignored there.
func (r rules) enter(at string, upper, host *fsx.Dir) rules {
	if r.ignored || r.off {
		return r
	}
	if at == "." {
		at, r.top = "", r.ignore
	} else if nested, _ := host.Lstat(".git"); nested.Kind != fsx.Absent {
		r.ignore = r.top // a submodule has rules of its own
	}
	for _, dir := range []*fsx.Dir{upper, host} {
		st, _ := dir.Lstat(".gitignore")
		if st.Kind == fsx.File {
			// Git, too, passes over a file that it cannot read.
			content, _ := dir.ReadFile(".gitignore", git.MaxIgnoreFile)
			r.ignore = r.ignore.Push(at, content)
		}
		if st.Kind != fsx.Absent {
			break
		}
	}
	return r
}

func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
