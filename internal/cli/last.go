package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/lastrun"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// commandAt finds the name of cordon's command, which may follow flags with values.
func commandAt(words []string) (at int) {
	for at < len(words)-1 && strings.HasPrefix(words[at], "-") {
		if word := words[at]; !strings.Contains(word, "=") && (len(word) == 2 || strings.HasPrefix(word, "--")) {
			at++
		}
		at++
	}
	return min(at, len(words)-1)
}

// flagWords is what was typed before a run's command, but for `run` itself.
func flagWords(argv []string) []string {
	words := os.Args[1 : len(os.Args)-len(argv)]
	at := commandAt(words)
	return slices.Concat(words[:at], words[at+1:])
}

// remember keeps a run for --last. To go without is no reason to fail it.
func remember(project *box.Project, argv []string, result box.Result) {
	if words := os.Args[1:]; words[commandAt(words)] != "run" {
		return
	}
	last := lastrun.Of(project.Dir, flagWords(argv), argv)
	if result.SecretInArgv {
		last.Argv = nil
	}
	_ = last.Save(project.LastRunFile())
}

// repeat runs the project's last command line again, with today's flags added.
func (a *app) repeat() error {
	if a.flagError != nil {
		return a.flagError
	}
	project, _, err := a.load()
	if err != nil {
		return err
	}
	last, err := lastrun.Load(project.LastRunFile())
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fault.Usage("there is no run to repeat in this project").Hint("name a command, as in `cordon run -- make test`")
	case err != nil:
		return fault.New("cannot read %s: %w", project.LastRunFile(), err).Hint("the next run replaces it")
	case len(last.Argv) == 0:
		return fault.Usage("the last command held a secret, so it was not kept").Hint("`cordon log` shows the rest of it")
	}
	for _, name := range last.Withheld {
		if !slices.ContainsFunc(a.flags.Run.Env, func(v policy.Variable) bool { return v.Name() == name }) {
			return fault.Usage("the last run gave %s a value, which was not kept since it may be a key", name).
				Hint("give it again: cordon run --last --env %s=VALUE", name)
		}
	}
	if err := os.Chdir(last.Dir); err != nil {
		return fault.New("cannot go to where the last run was: %w", err).Hint("name the command; `cordon status` shows the last one")
	}
	// A direct box may have put a link where that directory was.
	if there, _, err := a.load(); err != nil || there.Root != project.Root {
		return errors.Join(fault.New("%s, where the last run was, is no longer in this project", last.Dir).Hint("name the command; `cordon status` shows the last one"), err)
	}
	added := slices.DeleteFunc(flagWords(nil), func(word string) bool {
		return word == "--last" || word == "--" || strings.HasPrefix(word, "--last=")
	})
	if !policy.On(a.flags.Run.Quiet) {
		a.note("again: " + text.Shell(slices.Concat([]string{"cordon", "run"}, last.Flags, []string{"--"}, last.Argv)...))
	}
	os.Args = slices.Concat([]string{os.Args[0], "run"}, last.Flags, added, []string{"--"}, last.Argv)
	return exitStatus(Main(os.Args[1:]))
}
