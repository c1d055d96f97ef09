package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/harness"
	"cordon/internal/hook"
	"cordon/internal/hostrule"
	"cordon/internal/install"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/redteam"
	"cordon/internal/schema"
	"cordon/internal/secret"
	"cordon/internal/signing"
	"cordon/internal/skill"
	"cordon/internal/worker"
)

// addCompletionCommand adds cobra's, in cordon's words.
func addCompletionCommand(root *cobra.Command) {
	root.SetCompletionCommandGroupID(aboutCordon)
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // it was just added
	cmd.Short, cmd.Long, cmd.Example = "Print a script that completes cordon's words in a shell", "", "  cordon completion bash"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, shell := range cmd.Commands() {
		shell.Short, shell.Long = "Print the script for "+shell.Name(), ""
		shell.Example = "  cordon completion " + shell.Name() + map[string]string{
			"bash":       " > ~/.local/share/bash-completion/completions/cordon",
			"zsh":        " > ~/.zfunc/_cordon   # with ~/.zfunc in fpath, before compinit",
			"fish":       " > ~/.config/fish/completions/cordon.fish",
			"powershell": " | Out-String | Invoke-Expression",
		}[shell.Name()]
		if shell.Name() == "bash" {
			shell.Long = shell.Short + ". It needs the bash-completion package."
		}
	}
}

// teachCompletion says what the arguments and flags of cmd, and of all beneath it, can be.
func (a *app) teachCompletion(cmd *cobra.Command, keys *schema.Node) {
	for _, child := range cmd.Commands() {
		a.teachCompletion(child, keys)
	}
	if first, later := a.argumentWords(cmd); first != nil {
		cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return offer(first, typed)
			}
			return offer(func() []string {
				return slices.DeleteFunc(slices.Clone(later()), func(word string) bool { return slices.Contains(args, word) })
			}, typed)
		}
	} else if cmd.CommandPath() == "cordon run" {
		cmd.ValidArgsFunction = agentOrFile
	} else if cmd.Args != nil && cmd.Args(cmd, []string{"x"}) != nil && cmd.Args(cmd, nil) == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if words := a.flagWords(f, keys); words != nil {
			// It fails only for a flag that is missing, or has a function already.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				if f.Value.Type() == "stringSlice" {
					return offerNext(words, typed)
				}
				return offer(words, typed)
			})
		}
	})
}

// words lists what may be typed in some place. It is empty if they cannot be read.
type words func() []string

func fixed(list ...string) words { return func() []string { return list } }

// offer leaves out all but plain words: a repository or an agent chose some of
// them, and a shell's script may expand what it is offered.
func offer(list words, typed string) (offered []string, _ cobra.ShellCompDirective) {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@:._-"
	for _, word := range list() {
		if strings.HasPrefix(word, typed) && word != "" && strings.Trim(word, plain) == "" {
			offered = append(offered, word)
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

// offerNext completes the last word of a list with commas.
func offerNext(list words, typed string) ([]string, cobra.ShellCompDirective) {
	last := strings.LastIndex(typed, ",") + 1
	offered, directive := offer(list, typed[last:])
	for i, word := range offered {
		offered[i] = typed[:last] + word
	}
	return offered, directive
}

// agentOrFile completes a command: an agent's name if it begins like one, and else a path.
func agentOrFile(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if agents, only := offer(builtInAgents, typed); len(args) == 0 && len(agents) > 0 {
		return agents, only
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func builtInAgents() []string { return harness.Names(nil) }

// argumentWords returns the words for a command's first argument, and for its later ones.
func (a *app) argumentWords(cmd *cobra.Command) (first, later words) {
	switch strings.TrimPrefix(cmd.CommandPath(), "cordon ") {
	case "rm":
		return a.boxNames, a.boxNames
	case "task":
		return a.configured(func(l *policy.Layer) []string { return slices.Sorted(maps.Keys(l.Tasks)) }), fixed()
	case "check":
		checks := a.configured(func(l *policy.Layer) []string { return slices.Sorted(maps.Keys(l.Checks)) })
		return checks, checks
	case "allow":
		return hostrule.Presets, hostrule.Presets
	case "hook":
		return hook.Names, fixed()
	case "secret set", "secret rm", "secret revoke":
		return secretNames, fixed()
	case "volume rm":
		return volumeNames, volumeNames
	case "note show", "note rm":
		return noteNames, noteNames
	case "skill show":
		return skillNames, fixed()
	case "skill install", "skill uninstall":
		return install.Harnesses, skillNames
	case "worker forget":
		return workerNames, fixed()
	case "drop":
		return fixed("network", "secret", "exec", "tool"), fixed()
	}
	return nil, nil
}

func (a *app) flagWords(f *pflag.Flag, keys *schema.Node) words {
	switch kind := f.Value.Type(); {
	case strings.Contains(kind, "|"):
		return fixed(strings.Split(kind, "|")...)
	case f.Name == "box":
		return a.boxNames
	case f.Name == "worker":
		return workerNames
	case f.Name == "harness":
		return builtInAgents
	case f.Name == "format":
		return fixed("sarif", "markdown", "json", "html")
	case f.Name == "type":
		return journal.Types
	case f.Name == "level":
		return fixed(policy.Spell([]signing.Level{signing.File, signing.Agent, signing.Hardware})...)
	case f.Name == "severity":
		return fixed(policy.Spell([]ledger.Severity{ledger.Critical, ledger.Major, ledger.Minor, ledger.Info})...)
	case f.Name == "probe":
		return probeNames
	case kind == "HOST[:PORT]":
		return hostrule.Presets
	}
	for _, key := range policy.Declared() {
		if table, name, _ := strings.Cut(key.Name, "."); key.Tag.Get("flag") == f.Name {
			if choices := keys.Properties[table].Properties[name].Enum; choices != nil {
				return fixed(choices...)
			}
		}
	}
	return nil
}

func (a *app) configured(names func(*policy.Layer) []string) words {
	return func() []string {
		if _, p, err := a.load(); err == nil {
			return names(&p.Config)
		}
		return nil
	}
}

func (a *app) boxNames() (names []string) {
	if project, err := thisProject(); err == nil {
		boxes, _ := project.Boxes(new(policy.Policy), a.note)
		for _, b := range boxes {
			names = append(names, string(b.Name))
		}
	}
	return names
}

func volumeNames() (names []string) {
	if project, err := thisProject(); err == nil {
		names, _ = project.Volumes().Names()
	}
	return names
}

func noteNames() []string {
	_, names, _ := openNotes()
	return names
}

func skillNames() (names []string) {
	for _, s := range skill.All() {
		names = append(names, s.Name)
	}
	return names
}

func probeNames() (names []string) {
	for _, p := range redteam.Probes() {
		names = append(names, p.Name)
	}
	return names
}

func secretNames() (names []string) {
	if host, err := box.ThisHost(); err == nil {
		stored, _ := secret.NewStore(host.Config).List()
		for _, s := range stored {
			names = append(names, s.Name)
		}
	}
	return names
}

func workerNames() (names []string) {
	if host, err := box.ThisHost(); err == nil {
		paired, _ := worker.BookIn(host.State).Workers()
		for _, w := range paired {
			names = append(names, string(w.Name))
		}
	}
	return names
}
