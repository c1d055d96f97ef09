package install

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/view"
)

// Effect is what a problem does to the harness's shell commands.
type Effect string

// The effects.
const (
	Silenced Effect = "silenced" // they run on the host
	Blocked  Effect = "blocked"  // none of them runs
	Hindered Effect = "hindered" // they fail, unless the harness is started another way
	Unruled  Effect = "unruled"  // the harness's own rules no longer match them
	Weakened Effect = "weakened" // it depends, or the user has asked for less
)

// Problem is one reason why an installed hook would not do its work.
type Problem struct {
	Effect Effect `json:"effect"`
	Cause  string `json:"cause"`
	Fix    string `json:"fix"`
}

// Installation is a hook that applies in the working directory.
type Installation struct {
	Harness  string
	Scope    Scope
	Path     string
	Mode     string // the one in force
	Step     string // what that mode needs besides the hook
	Problems []Problem
}

// Examine finds each hook, and what would silence it. It runs nothing, since a
// project's settings can name any program.
func (s Site) Examine() (all []Installation) {
	for _, h := range harnesses() {
		for _, scope := range []Scope{User, Project} {
			if scope == Project && s.Project == "" {
				continue
			}
			if i := s.inspect(h, scope); i != nil {
				all = append(all, i.Installation)
			}
		}
	}
	return all
}

// inspection is an Installation while it is being examined.
type inspection struct {
	Installation
	site    Site
	userDir string
	data    []byte // of the file that has the hook
}

// inspect returns nil if there is no hook.
func (s Site) inspect(h harness, scope Scope) *inspection {
	path, err := s.path(h, scope)
	if err != nil {
		return nil
	}
	f, err := read(path)
	if err != nil {
		return nil
	}
	i := &inspection{Installation: Installation{Harness: h.name, Scope: scope, Path: path}, site: s, data: f.data}
	i.userDir, _ = s.userDir(h)
	found, err := h.format.find(f.data)
	if err != nil && mentionsHook(f.data) {
		i.report(Silenced, "mend the file", "%s cannot be loaded: %v", path, err)
		return i
	}
	if len(found) == 0 {
		return nil
	}
	for _, e := range found {
		i.Mode = cmp.Or(e.Mode, s.Mode)
		if i.entry(e); i.Mode == "tool" {
			i.Step = h.serverStep(s.Program)
		}
	}
	h.silencers(i)
	return i
}

func mentionsHook(data []byte) bool { return bytes.Contains(text.UTF8(data), []byte(beforeCall)) }

func (i *inspection) report(effect Effect, fix, format string, args ...any) {
	if p := (Problem{effect, fmt.Sprintf(format, args...), fix}); !slices.Contains(i.Problems, p) {
		i.Problems = append(i.Problems, p)
	}
}

// again is the command that mends the installation.
func (i *inspection) again(flags string) string {
	if i.Scope == Project {
		flags = " --project" + flags
	}
	return "run `cordon install " + i.Harness + flags + "`"
}

func (i *inspection) entry(e entry) {
	if e.altered {
		i.report(Silenced, i.again(""), "the hook in %s is not as this cordon writes it, so it may miss commands", i.Path)
	}
	switch i.Mode {
	case "off":
		i.report(Silenced, i.again(" --mode rewrite"), "the mode is off")
	case "audit":
		i.report(Weakened, i.again(" --mode rewrite"), "the mode is audit, which only records")
	}
	named, err := os.Stat(e.Program)
	self, _ := os.Stat(i.site.Program)
	switch {
	case err != nil || !named.Mode().IsRegular() || unix.Access(e.Program, unix.X_OK) != nil:
		i.report(Blocked, i.again(""), "the hook calls %s, which is missing or cannot be run", e.Program)
	case !os.SameFile(named, self):
		i.report(Weakened, i.again(""), "the hook calls %s, which is not this cordon", e.Program)
	case i.site.Project != "" && view.Exposed(e.Program, i.site.Project, nil) != "":
		i.report(Blocked, "move cordon out of the project, and "+i.again(""), "the hook calls %s, which a command in the box could replace", e.Program)
	}
}
