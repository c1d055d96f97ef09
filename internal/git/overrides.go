package git

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// overrides returns the settings that switch off what a repository can have git run.
func overrides(settings config) [][2]string {
	list := [][2]string{
		{"core.hooksPath", os.DevNull},
		{"core.fsmonitor", ""},
		{"core.alternateRefsCommand", "true"},
		{"gc.auto", "0"},
		{"maintenance.auto", "false"},
		{"log.showSignature", "false"},
		{"submodule.recurse", "false"},
		// Looking into a submodule would bring its own drivers into play.
		{"diff.ignoreSubmodules", "dirty"},
	}
	// Drivers and configured hooks can only be switched off by name.
	seen := map[string]bool{}
	for _, s := range settings {
		name := s.section + "." + s.sub + "."
		if seen[name] || !s.hasSub && s.section != "filter" {
			continue
		}
		seen[name] = true
		switch s.section {
		case "filter":
			list = append(list, [][2]string{{name + "clean", ""}, {name + "smudge", ""}, {name + "process", ""}, {name + "required", "false"}}...)
		case "merge":
			list = append(list, [2]string{name + "driver", "false"})
		case "hook":
			list = append(list, [2]string{name + "enabled", "false"})
		}
	}
	return list
}

// override adds the overrides for the names in settings to a command's variables.
// Unlike -c, those can name a driver that has "=" in its name.
func override(cmd *exec.Cmd, settings config) *exec.Cmd {
	list := overrides(settings)
	cmd.Env = append(cmd.Env, fmt.Sprint("GIT_CONFIG_COUNT=", len(list)))
	for i, o := range list {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, o[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, o[1]))
	}
	return cmd
}

// reachesNoDriver reports whether a command, as cordon calls it, reads no file's content from
// the work tree and writes no ref or index, and so comes to no driver or hook. The start of a
// run uses no others.
func reachesNoDriver(args []string) bool {
	return slices.Equal(args, []string{"symbolic-ref", "-q", "HEAD"}) || len(args) > 0 && slices.Contains([]string{
		"cat-file", "check-attr", "commit-tree", "config", "for-each-ref", "index-pack", "ls-tree", "merge-base", "pack-objects", "rev-list", "rev-parse", "var",
	}, args[0])
}

// settingsFor returns every setting that git may obey in a command. Git itself lists
// those that hold now. Reading the files adds those whose condition may hold a moment
// later, and refuses a file on which git would wait or give two answers.
func (r *Repo) settingsFor(args []string) (config, error) {
	l := loader{repo: r, home: os.Getenv("HOME"), everyInclude: true}
	l.loadUser(os.Getenv)
	l.missed, l.wary = "", true // the user's own settings choose nothing for a stranger
	if l.loadRepo(); l.missed != "" {
		return nil, fault.New("cannot tell which programs git's settings name, since cordon cannot read %s as git would", text.Shell(l.missed)).
			Hint("Mend that file, or remove its include from %s/config. An include must name a plain file by its path.", r.Common)
	}
	if reachesNoDriver(args) {
		return l.settings, nil
	}
	keys, err := Output(override(r.bare("config", "--list", "--includes", "--name-only", "-z"), nil))
	for key := range strings.SplitSeq(string(keys), "\x00") {
		section, rest, _ := strings.Cut(key, ".")
		dot := strings.LastIndexByte(rest, '.')
		l.settings = append(l.settings, setting{section: section, sub: rest[:max(dot, 0)], hasSub: dot >= 0})
	}
	return l.settings, err
}

// differsByProcess reports whether an absolute path passes through a place that shows each
// process something of its own, such as its input or its working directory.
func differsByProcess(path string) bool {
	const maxLinks = 40 // past which the kernel fails
	for dir, links := "/", 0; path != "" && links <= maxLinks; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(dir, name)
		if next == "/proc" || next == "/dev/fd" {
			return true
		}
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return true // it cannot be told, though the kernel gets there through links
		} else if err != nil {
			dir = next
			continue
		}
		if links, path = links+1, target+"/"+path; filepath.IsAbs(target) {
			dir = "/"
		}
	}
	return false
}
