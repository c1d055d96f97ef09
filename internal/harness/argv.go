package harness

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// addFlags puts the profile's flags where the CLI takes them.
func (r *preparation) addFlags(yolo bool) error {
	p := r.profile
	if yolo && len(p.Yolo) == 0 {
		return fault.Usage("--yolo: the profile of %s names no flag for it", p.Name).Hint("set yolo in [harness.%s]", p.Name)
	}
	at := r.firstArg()
	if at == 0 {
		if yolo {
			return fault.Usage("--yolo: the command does not name %s, so there is no place for its flag", p.Name).
				Hint("pass %s yourself, or add the command's name to commands in [harness.%s]", strings.Join(p.Yolo, " "), p.Name)
		}
		return nil
	}
	args := options(r.Argv[at:])
	if i := subcommand(p.Name, args, slices.Concat(p.Subcommands, p.Utilities)); i >= 0 {
		if !slices.Contains(p.Subcommands, args[i]) {
			return nil
		}
		at += i + 1
	}
	argsAt, flags := at, []string(nil)
	if p.Name == "codex" && slices.Index(p.Args, "-c") == 0 {
		argsAt = besideOverrides(r.Argv, r.firstArg(), at)
	}
	if yolo && !p.hasYolo(args) {
		flags = p.Yolo
	}
	if argsAt > at {
		argsAt += len(flags)
	}
	r.Argv = slices.Insert(slices.Insert(r.Argv, at, flags...), argsAt, p.Args...)
	return nil
}

// besideOverrides returns where one more -c can go in Codex's argv: in the same
// subcommand as the user's own, since some versions keep only those of the innermost
// that has any. The last one for a key wins, so it passes none on its way from usual.
func besideOverrides(argv []string, first, usual int) int {
	overrides := func(arg string) bool {
		return strings.HasPrefix(arg, "-c") || arg == "--config" || strings.HasPrefix(arg, "--config=")
	}
	if i := slices.IndexFunc(options(argv[usual:]), overrides); i >= 0 {
		return usual + i
	} else if slices.ContainsFunc(argv[first:usual], overrides) {
		return usual - 1 // before the subcommand's name
	}
	return usual
}

// hasYolo reports whether args has the profile's yolo flag under any of its
// names. A CLI may refuse to be given it twice.
func (p *Profile) hasYolo(args []string) bool {
	aliases := map[string][]string{
		"codex --dangerously-bypass-approvals-and-sandbox": {"--yolo"},
		"gemini --yolo":   {"-y", "--approval-mode yolo", "--approvalMode yolo"},
		"opencode --auto": {"--yolo", "--dangerously-skip-permissions"},
	}[p.Name+" "+p.Yolo[0]]
	return slices.Contains(args, p.Yolo[0]) || slices.ContainsFunc(aliases, func(alias string) bool { return gives(args, alias) })
}

// firstArg returns the index after the CLI's name, which may follow a wrapper
// such as env. It is 0 if the command does not name the CLI.
func (r *preparation) firstArg() int {
	return 1 + slices.IndexFunc(r.Argv, func(arg string) bool {
		name := filepath.Base(arg)
		return name == r.profile.Name || slices.Contains(r.profile.Commands, name)
	})
}

// options returns the arguments before "--".
func options(args []string) []string {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i]
	}
	return args
}

// switches lists the flags without a value that a CLI takes before a subcommand.
func switches(cli string) []string {
	switch cli {
	case "codex":
		return []string{
			"--approve-for-me", "--cloud", "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust",
			"--no-alt-screen", "--no-daemon", "--not-so-yolo", "--oss", "--search", "--strict-config", "--worktree", "--yolo",
		}
	case "opencode":
		return []string{"--auto", "-c", "--continue", "--dangerously-skip-permissions", "--fork", "--mdns", "--mini", "--no-replay", "--print-logs", "--pure", "--yolo"}
	}
	return nil
}

// subcommand returns the index of the first operand if it is one of names, or
// -1. A word after a flag is taken for that flag's value, as in `-p update`,
// unless the flag has its value attached or is one of the CLI's switches.
func subcommand(cli string, args, names []string) int {
	wantsValue := func(arg string) bool {
		return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && !slices.Contains(switches(cli), arg)
	}
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") || i > 0 && wantsValue(args[i-1]) {
			continue
		}
		if slices.Contains(names, arg) {
			return i
		}
		break
	}
	return -1
}

// flagValues returns each value of a flag, however it is spelt.
func flagValues(args []string, short, long string) (values []flagValue) {
	args = options(args)
	for i, arg := range args {
		switch {
		case (arg == short || arg == long) && i+1 < len(args):
			values = append(values, flagValue{&args[i+1], 0})
		case strings.HasPrefix(arg, long+"="):
			values = append(values, flagValue{&args[i], len(long) + 1})
		case strings.HasPrefix(arg, short+"="):
			values = append(values, flagValue{&args[i], len(short) + 1})
		case strings.HasPrefix(arg, short) && arg != short:
			values = append(values, flagValue{&args[i], len(short)})
		}
	}
	return values
}

// flagValue is the end of an argument, which can be changed in place.
type flagValue struct {
	arg    *string
	offset int
}

func (v flagValue) String() string { return (*v.arg)[v.offset:] }

// onlyAsks reports whether the command asks for the version or for help.
func onlyAsks(argv []string) bool {
	return len(argv) == 2 && slices.Contains([]string{"--version", "-v", "-V", "--help", "-h"}, argv[1])
}
