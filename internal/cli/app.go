package cli

import (
	"os"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/shim"
)

// app is one invocation: its streams, and what its flags have said.
type app struct {
	stdin          *os.File
	stdout, stderr *stream
	given          shim.Given
	command        *cobra.Command // once it is entered

	flags      policy.Layer
	policyFile string
	json       bool

	logHead   string // the hash of the log's last record, inside editChanges
	flagError error  // see discreet
	logFolder string // that was named in place of a box

	applying, toldBroken bool // see loadToLook
	askElsewhere         bool // see askToApply
}

func newApp() *app {
	a := &app{stdin: os.Stdin}
	a.stdout, a.stderr = streamsOn(os.Stdout, os.Stderr)
	return a
}

// handOver gives all three streams to a box.
func (a *app) handOver() console.Streams {
	return console.Streams{In: a.stdin, Out: a.stdout.file(), Err: a.stderr.file()}
}

// boxFlag adds -b, --box.
func (a *app) boxFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(one(&a.flags.Run.Box, "NAME"), "box", "b", `the box to use (default "default")`)
}

// backendFlag adds --backend to a command that has none of run's other flags.
func (a *app) backendFlag(cmd *cobra.Command) {
	cmd.Flags().Var(one(&a.flags.Run.Backend, "NAME"), "backend", "what builds the walls; cordon doctor lists them")
	a.containerFlags(cmd)
	a.workerFlag(cmd)
}

// workerFlag adds --worker.
func (a *app) workerFlag(cmd *cobra.Command) {
	cmd.Flags().Var(one(&a.flags.Remote.Worker, "NAME"), "worker", "the worker of the remote backend (default: the only one paired)")
}

// policyFlag adds --policy.
func (a *app) policyFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.policyFile, "policy", "", "read this `FILE` in place of your config.toml")
}

// jsonFlag adds --json.
func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
}

// refuseInsideBox is for the commands that would otherwise find no state in a
// box, and answer that nothing is there.
func refuseInsideBox(cmd *cobra.Command) error {
	switch cmd.Name() {
	case "status", "diff", "review", "open", "apply", "discard", "undo", "fetch", "ls", "rm", "gc", "log", "export", "trust", "suggest":
		if box.Inside() && os.Getenv("CORDON_BOX") != "" {
			return fault.New("this is inside a box, which by policy cannot see its own record").
				Hint("ask the user to run `%s` outside; in here, git shows what has changed", cmd.CommandPath())
		}
	}
	return nil
}

// openBox returns the box that the flags name, and whether it has been made.
// Only the default box may be named before its first run.
func (a *app) openBox() (b *box.Box, exists bool, err error) {
	project, p, err := a.loadToLook()
	if err != nil {
		return nil, false, err
	}
	b = project.Box(p, a.note)
	if exists, err = b.Exists(); err == nil && !exists && a.flags.Run.Box != "" && b.Name != policy.DefaultBox {
		err = noSuchBox(b)
	}
	return b, exists, err
}

func noSuchBox(b *box.Box) error {
	return fault.Usage("this project has no box called %s", b.Name).Hint("`cordon ls` lists its boxes")
}

// inBox is the flag that a suggested command needs in order to act on b. Unlike
// [policy.BoxName.Flag], it repeats what was typed, since a file may name another box.
func (a *app) inBox(b *box.Box) string {
	if a.flags.Run.Box == "" && !b.Guarded {
		return ""
	}
	return " -b " + string(b.Name)
}
