package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/internal/view"
)

// nextStep returns the hint of an error, or else the one that its kind calls for.
func (a *app) nextStep(err error) string {
	onPath, ofPath := errors.AsType[*fs.PathError](err)
	switch hint := fault.HintOf(err); {
	case hint != "":
		return a.aimHint(hint)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "free some disk space and try again; `cordon gc` removes old boxes"
	case errors.Is(err, syscall.EROFS):
		return "that file system is read-only, so use another path" + movedBy(onPath)
	case ofPath && errors.Is(err, syscall.EACCES):
		return "see to the owner and the mode of that path and its directory" + movedBy(onPath)
	case ofPath && errors.Is(err, syscall.ENOTDIR):
		return "a file stands where that path needs a directory; move it, or use another path"
	case fault.IsUsage(err) && a.command != nil && !a.command.Hidden:
		return fmt.Sprintf("see `%s --help`", a.command.CommandPath())
	}
	return ""
}

// movedBy names the variable that moves a path, if that is one of cordon's own or leads to them.
func movedBy(failed *fs.PathError) (clauses string) {
	host, err := box.ThisHost()
	if err != nil || failed == nil {
		return ""
	}
	for _, own := range [][2]string{{host.State, "XDG_STATE_HOME moves cordon's state"}, {host.Config, "XDG_CONFIG_HOME moves cordon's configuration"}} {
		if view.Within(failed.Path, own[0]) || view.Within(own[0], failed.Path) {
			clauses += "; " + own[1]
		}
	}
	return clauses
}

// aimHint has each command in a hint act on the box or the folder that was named.
// Most hints come from packages that know neither, and `cordon discard` or
// `cordon down` on the wrong box does harm.
func (a *app) aimHint(hint string) string {
	if a.command == nil {
		return hint
	}
	named, guarded := a.flags.Run.Box, a.command.Name() == "contain"
	if guarded {
		named = box.ForHarness(a.flags).Run.Box
	}
	if named == "" && a.logFolder == "" {
		return hint
	}
	root := Tree()
	// An indented line quotes another program, and a command after a colon takes the rest of its line.
	return regexp.MustCompile("(?m)^ .*|`cordon [^`\n]+|: cordon .+").ReplaceAllStringFunc(hint, func(line string) string {
		lead, rest, _ := strings.Cut(line, "cordon")
		cmd, rest := descend(root, rest)
		switch flags := leadingFlags(rest); {
		case line[0] == ' ':
		case a.logFolder != "" && (cmd.Name() == "log" || cmd.Name() == "verify"):
			return lead + cmd.CommandPath() + " " + text.Shell(a.logFolder) + rest
		case named == "", cmd.Flags().Lookup("box") == nil, slices.Contains(flags, "-b"), slices.Contains(flags, "--help"):
		case cmd.Name() == "rm": // its argument is the box
		case cmd.Name() == "run" && (rest == "" || guarded): // no line to type, or one for another box
		default:
			return lead + cmd.CommandPath() + " -b " + string(named) + rest
		}
		return line
	})
}

// leadingFlags returns the words before the first operand or "--". Those after it may be a
// file's name or a box's command, in which "-b" means nothing.
func leadingFlags(line string) []string {
	words := strings.Fields(line)
	if i := slices.IndexFunc(words, func(word string) bool { return word == "--" || word[0] != '-' }); i >= 0 {
		return words[:i]
	}
	return words
}

// descend follows the words at the start of line, each after a space, while they name commands.
func descend(cmd *cobra.Command, line string) (_ *cobra.Command, rest string) {
	for _, sub := range cmd.Commands() {
		if rest, ok := strings.CutPrefix(line, " "+sub.Name()); ok && (rest == "" || rest[0] == ' ') {
			return descend(sub, rest)
		}
	}
	return cmd, line
}
