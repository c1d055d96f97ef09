package harness

import (
	"path/filepath"
	"slices"
	"strings"
)

// unattended is how a CLI is made to read one prompt from stdin, and end.
type unattended struct {
	subcommands []string // the first is added if the command has none of them
	// Each of these is a flag with its values, then its other spellings.
	flags, meter [][]string
}

func unattendedOf(command string) (unattended, bool) {
	switch filepath.Base(command) {
	case "claude":
		return unattended{flags: [][]string{{"-p", "--print"}}, meter: [][]string{{"--output-format stream-json"}, {"--verbose"}}}, true
	case "codex":
		return unattended{subcommands: []string{"exec", "e"}, flags: [][]string{{"--skip-git-repo-check"}}, meter: [][]string{{"--json", "--experimental-json"}}}, true
	case "gemini":
		return unattended{meter: [][]string{{"--output-format stream-json", "-o"}}}, true
	case "opencode":
		return unattended{subcommands: []string{"run"}, flags: [][]string{{"--title cordon"}}, meter: [][]string{{"--format json"}}}, true
	}
	return unattended{}, false
}

// Headless turns a command that names a built-in harness into the one that
// reads a prompt from stdin, approves everything and ends. The command's own
// flags stay. Any other command is returned as it is.
func Headless(argv []string) []string {
	if len(argv) == 0 {
		return argv
	}
	u, known := unattendedOf(argv[0])
	if !known {
		return argv
	}
	if name, _ := NewApproving(nil).Find(argv); name == "" {
		profile, _ := Find(argv[0], nil)
		u.flags = append(u.flags, []string{strings.Join(profile.Yolo, " ")})
	}
	return u.add(argv, u.flags)
}

// Metered is Headless, and has the harness print its events as lines of JSON,
// which tell how many tokens it has used.
func Metered(argv []string) []string {
	if argv = Headless(argv); len(argv) > 0 {
		if u, known := unattendedOf(argv[0]); known {
			return u.add(argv, u.meter)
		}
	}
	return argv
}

// add puts in those of flags that argv lacks.
func (u unattended) add(argv []string, flags [][]string) []string {
	args, at := options(argv[1:]), 1
	var more []string
	if i := subcommand(filepath.Base(argv[0]), args, u.subcommands); i >= 0 {
		at += i + 1
	} else if len(u.subcommands) > 0 {
		more = append(more, u.subcommands[0])
	}
	for _, spellings := range flags {
		words := strings.Fields(spellings[0])
		if !slices.ContainsFunc(args, func(arg string) bool {
			name, _, _ := strings.Cut(arg, "=")
			return name == words[0] || slices.Contains(spellings[1:], name)
		}) {
			more = append(more, words...)
		}
	}
	return slices.Concat(argv[:at], more, argv[at:])
}

// Model returns the model that a harness's command line names, if it does.
func Model(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	short := "--model" // to python and the like, -m is something else
	if _, known := unattendedOf(argv[0]); known {
		short = "-m"
	}
	if values := flagValues(argv[1:], short, "--model"); len(values) > 0 {
		return values[len(values)-1].String()
	}
	return ""
}
