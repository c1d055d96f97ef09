package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// usageError puts what the parser has refused in cordon's words, with a next step.
func usageError(cmd *cobra.Command, err error) error {
	path := cmd.CommandPath()
	help := fmt.Sprintf("see `%s --help`", path)
	unknownFlag, _ := errors.AsType[*pflag.NotExistError](err)
	badValue, _ := errors.AsType[*pflag.InvalidValueError](err)
	// Cobra has no types for its own errors.
	word, isWord := strings.CutPrefix(err.Error(), "unknown command ")
	switch {
	case fault.HintOf(err) != "":
		return fault.Usage("%w", err)
	case isWord && cmd.HasSubCommands():
		word, _ = strconv.QuotedPrefix(word)
		word, _ = strconv.Unquote(word)
		return unknownCommand(cmd, word)
	case isWord && cmd.Flags().Lookup("box") != nil:
		return fault.Usage("`%s` takes no arguments", path).Hint("to name a box, write -b NAME; %s", help)
	case isWord:
		return fault.Usage("`%s` takes no arguments", path).Hint("%s", help)
	case strings.Contains(err.Error(), " arg(s), "):
		example, _, _ := strings.Cut(Describe(cmd).Example, "\n")
		return fault.Usage("`%s` takes %s", path, strings.TrimSpace(strings.TrimPrefix(cmd.Use, cmd.Name()))).
			Hint("%s", strings.TrimPrefix("as in: "+example+"\n"+help, "as in: \n"))
	case strings.HasSuffix(err.Error(), "] were all set"):
		names := strings.TrimSuffix(err.Error()[strings.LastIndex(err.Error(), "[")+1:], "] were all set")
		return fault.Usage("--%s do not go together", strings.ReplaceAll(names, " ", " and --")).Hint("leave one out")
	case unknownFlag != nil:
		var names []string
		for _, f := range describeFlags(cmd) {
			names = append(names, f.Name)
		}
		if near := resembled(unknownFlag.GetSpecifiedName(), names); near != "" {
			help = "did you mean --" + near + "? " + help
		}
	case badValue != nil && errors.Is(err, strconv.ErrSyntax) && badValue.GetFlag().Value.Type() == "int":
		err = fmt.Errorf("--%s takes a whole number, and not %q", badValue.GetFlag().Name, badValue.GetValue())
	}
	return fault.Usage("%w", err).Hint("%s", help)
}

// resembled returns the name of which typed looks like a slip, or "".
func resembled(typed string, names []string) string {
	near := policy.Nearest(typed, names)
	if len(typed) < 3 || len(near) < 2 || !strings.EqualFold(typed[:2], near[:2]) || max(len(typed)-len(near), len(near)-len(typed)) > 2 {
		return ""
	}
	return near
}

func unknownCommand(parent *cobra.Command, word string) error {
	err := fault.Usage("unknown command %.100q for %q", word, parent.CommandPath())
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(word); len(near) > 0 {
		return err.Hint("did you mean `%s %s`?", parent.CommandPath(), policy.Nearest(word, near))
	} else if !parent.HasParent() {
		return err.Hint("to run a program in a box, write `cordon run PROGRAM`; `cordon --help` lists the commands")
	}
	return err.Hint("see `%s --help`", parent.CommandPath())
}
