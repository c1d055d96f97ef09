// Package cli is the command line: one file per command, which parses, calls
// and prints.
package cli

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/offlimits"
	"cordon/internal/schema"
	"cordon/internal/shim"
	"cordon/internal/sys/unix"
)

// aboutCordon is the last heading of the help.
const aboutCordon = "This installation"

// commands lists every command, in the order of the help.
func (a *app) commands() []*cobra.Command {
	return slices.Concat(
		group("Changes",
			a.runCommand(), a.diffCommand(), a.applyCommand(), a.discardCommand(), a.statusCommand(), a.reviewCommand(),
			a.openCommand(), a.undoCommand(), a.fetchCommand(),
		),
		group("Boxes",
			a.shellCommand(), a.taskCommand(), a.upCommand(), a.downCommand(), a.lsCommand(), a.rmCommand(), a.gcCommand(),
			a.volumeCommand(), a.serveCommand(), a.workerCommand(),
		),
		group("Policy and secrets",
			a.initCommand(), a.policyCommand(), a.trustCommand(), a.allowCommand(), a.approveCommand(),
			a.dropCommand(), a.secretCommand(),
		),
		group("Checks and agents",
			a.checkCommand(), a.workCommand(), a.auditCommand(), a.reportCommand(), a.agentCommand(), a.noteCommand(), a.toolCallCommand(),
		),
		group("A harness on the host",
			a.installCommand(), a.uninstallCommand(), a.hookCommand(), a.shimCommand(), a.mcpCommand(),
			a.skillCommand(), a.containCommand(), a.passthroughCommand(),
		),
		group("Evidence",
			a.logCommand(), a.verifyCommand(), a.exportCommand(), a.telemetryCommand(), a.telemetrySendCommand(),
		),
		group(aboutCordon,
			a.doctorCommand(), a.redteamCommand(), a.versionCommand(), a.doctorProbeCommand(), a.redteamProbeCommand(),
		),
	)
}

// group puts commands under one heading of the help.
func group(heading string, commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	return commands
}

// wrapper returns the command that args name, if it is one of those that wrap
// every other, and are spared the making of the rest.
func (a *app) wrapper(args []string) *cobra.Command {
	switch {
	case len(args) == 0:
	case args[0] == "run":
		return a.runCommand()
	case args[0] == "contain":
		return a.containCommand()
	case args[0] == boxed.Command:
		return a.toolCallCommand()
	}
	return nil
}

// Exit statuses of every command but run and shell.
const (
	statusNo    = 1
	statusUsage = 2
	// statusWaiting is that of what only a person can let go on.
	statusWaiting = 3
	// statusNoReader is what a shell reports of a program that SIGPIPE has ended.
	statusNoReader = 128 + int(unix.SIGPIPE)
)

// exitStatus is the error of a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return "exit status" }

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "cordon",
		Short: "Run a coding agent at full autonomy, without trusting it or the repository",
		Example: `  cordon run claude   # it works in a box; the project stays as it is
  cordon diff         # see what changed
  cordon apply        # take it (or: cordon discard)`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetHelpFunc(showHelp)
	return root
}

// rootOf returns a root with one command.
func (a *app) rootOf(only *cobra.Command) *cobra.Command {
	root := newRoot()
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetOut(a.stdout)
	root.AddCommand(only)
	return root
}

// tree returns a root with every command.
func (a *app) tree() *cobra.Command {
	root := newRoot()
	root.SetOut(a.stdout)
	for _, cmd := range a.commands() {
		if !root.ContainsGroup(cmd.GroupID) {
			root.AddGroup(&cobra.Group{ID: cmd.GroupID})
		}
		root.AddCommand(cmd)
	}
	addCompletionCommand(root)
	root.SetHelpCommand(group(aboutCordon, helpCommand())[0])
	root.InitDefaultHelpCmd()
	addSynonyms(root)
	return root
}

// addSynonyms lets either word of a pair do wherever the other does.
func addSynonyms(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch cmd.Name() {
		case "ls":
			cmd.Aliases = []string{"list"}
		case "list":
			cmd.Aliases = []string{"ls"}
		case "rm":
			cmd.Aliases = []string{"remove"}
		}
		addSynonyms(cmd)
	}
}

// Tree returns every command, hidden ones too, for the manual and for tests to
// read and to parse with. Parsing changes it, so take a new one for each line.
func Tree() *cobra.Command { return newApp().tree() }

// Main runs one command line and returns the exit status.
func Main(args []string) int {
	a := newApp()
	a.given = shim.Avoid()
	offlimits.ShunListed(workerAddresses)
	if len(args) > 0 && args[0] == "hook" {
		return a.hookMain(args)
	}
	root := a.rootFor(args)
	root.PersistentPreRunE = a.enter
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	a.stderr.status.end()
	if err != nil && a.command == nil { // whatever fails before a command is entered is bad usage
		err = usageError(cmd, err)
	}
	return a.conclude(cmd, err)
}

func (a *app) rootFor(args []string) *cobra.Command {
	if cmd := a.wrapper(args); cmd != nil {
		return a.rootOf(cmd) // a box catches SIGPIPE itself, for as long as that matters
	}
	// A reader that has gone must not end cordon between a deed and its record.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	root := a.tree()
	switch {
	case len(args) == 1 && args[0] == "--version":
		root.Version = version()
	case len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd):
		a.teachCompletion(root, schema.Config())
	}
	return root
}

// enter comes between the parser and every command.
func (a *app) enter(cmd *cobra.Command, args []string) error {
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	a.command = cmd
	if err := cmp.Or(refuseOnWindows(cmd, args), refuseInsideBox(cmd)); err != nil {
		return err
	}
	a.showWaiting(cmd)
	return nil
}

// conclude reports what a command has come to, and returns the exit status.
func (a *app) conclude(cmd *cobra.Command, err error) int {
	lost := a.stdout.err()
	if lost != nil {
		err = without(err, lost)
	}
	failure := statusNo
	if cmd.Annotations[runsCommand] != "" {
		failure = box.StatusRefused
	}
	status, said := errors.AsType[exitStatus](err)
	if err != nil && !said {
		a.printError(err)
		if status = exitStatus(failure); failure == statusNo && fault.IsUsage(err) {
			status = statusUsage
		}
	}
	switch {
	case lost == nil:
		return int(status)
	case errors.Is(lost, unix.EPIPE):
		return cmp.Or(int(status), statusNoReader)
	}
	a.printError(lostOutput(lost))
	return cmp.Or(int(status), failure)
}
