package setup

import (
	"path"
	"slices"
	"strings"
	"time"

	"cordon/internal/fsx"
)

const (
	// maxMade bounds a record. Past it, directories stand for what is in them.
	maxMade = 256
	// maxDepth is the level at which a directory does so in any case.
	maxDepth = 16
)

// Everything is the list of paths for a step of which nothing better is known.
func Everything() []string { return []string{"."} }

// Written lists what has changed since then in an overlay's upper directory. Where
// it cannot tell, it lists too much.
func Written(upper string, then time.Time) []string {
	top, err := fsx.Open(upper)
	if err != nil {
		return Everything()
	}
	defer top.Close()
	return written(top, ".", then.Add(-fsx.Tick).UnixNano())
}

func written(dir *fsx.Dir, at string, since int64) (paths []string) {
	entries, err := dir.List()
	if err != nil || strings.Count(at, "/") == maxDepth {
		return []string{at}
	}
	for _, e := range entries {
		name := path.Join(at, e.Name)
		var below []string
		if e.IsDir {
			sub, err := dir.Sub(e.Name)
			if below = []string{name}; err == nil {
				below = written(sub, name, since)
				sub.Close()
			}
		}
		if len(below) == 0 {
			if st, err := dir.Lstat(e.Name); err != nil || st.Ctime >= since {
				below = []string{name}
			}
		}
		if paths = append(paths, below...); len(paths) > maxMade {
			return []string{at}
		}
	}
	return paths
}

// abridge sorts paths, and cuts the longest short until they are few enough.
func abridge(paths []string) []string {
	for depth := maxDepth; ; depth-- {
		slices.Sort(paths)
		if paths = slices.Compact(paths); len(paths) <= maxMade {
			return paths
		}
		for i, p := range paths {
			if strings.Count(p, "/") >= depth {
				paths[i] = path.Dir(p)
			}
		}
	}
}

// overlap reports whether a path of one list is, or lies beneath, one of the other.
func overlap(made, dropped []string) bool {
	within := func(p, dir string) bool { return dir == "." || p == dir || strings.HasPrefix(p, dir+"/") }
	return slices.ContainsFunc(made, func(m string) bool {
		return slices.ContainsFunc(dropped, func(d string) bool { return within(d, m) || within(m, d) })
	})
}
