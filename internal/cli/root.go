// Package cli is the command line: one file per command, which parses, calls
// and prints.
package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/offlimits"
	"cordon/internal/shim"
)

// commands lists every command, in the order of the help.
func (a *app) commands() []*cobra.Command {
	return slices.Concat(
		group("Run, review and apply",
			a.runCommand(), a.diffCommand(), a.applyCommand(), a.statusCommand(), a.reviewCommand(),
			a.openCommand(), a.discardCommand(), a.undoCommand(), a.fetchCommand(), a.shellCommand(), a.taskCommand(),
			a.agentCommand(), a.noteCommand(),
		),
		group("Audits",
			a.auditCommand(), a.reportCommand(),
		),
		group("Boxes",
			a.upCommand(), a.downCommand(), a.lsCommand(), a.rmCommand(), a.gcCommand(),
			a.volumeCommand(), a.serveCommand(), a.workerCommand(),
		),
		group("Policy and secrets",
			a.initCommand(), a.policyCommand(), a.trustCommand(), a.allowCommand(), a.approveCommand(),
			a.dropCommand(), a.secretCommand(),
		),
		group("A harness that stays on the host",
			a.installCommand(), a.uninstallCommand(), a.hookCommand(), a.shimCommand(), a.mcpCommand(),
			a.skillCommand(), a.containCommand(), a.passthroughCommand(),
		),
		group("Evidence and checks",
			a.checkCommand(), a.workCommand(), a.logCommand(), a.verifyCommand(), a.exportCommand(), a.doctorCommand(), a.redteamCommand(),
			a.telemetryCommand(), a.versionCommand(), a.doctorProbeCommand(), a.redteamProbeCommand(), a.telemetrySendCommand(), a.toolCallCommand(),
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

// commandsFor spares the commands that wrap every other the making of the rest.
func (a *app) commandsFor(args []string) []*cobra.Command {
	switch {
	case len(args) == 0:
	case args[0] == "run":
		return []*cobra.Command{a.runCommand()}
	case args[0] == "contain":
		return []*cobra.Command{a.containCommand()}
	case args[0] == boxed.Command:
		return []*cobra.Command{a.toolCallCommand()}
	}
	return a.commands()
}

// Exit statuses of every command but run and shell.
const (
	statusNo    = 1
	statusUsage = 2
)

// exitStatus is the error of a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return "exit status" }

func newRoot(commands []*cobra.Command) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "cordon",
		Short: "Run a coding agent at full autonomy, without trusting it or the repository",
		Example: `  cordon run -- go test ./...   # work in a box; the project stays as it is
  cordon diff                   # see what changed
  cordon apply                  # take it (or: cordon discard)
  cordon verify                 # check the signed log`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, cmd := range commands {
		if cmd.GroupID != "" && !root.ContainsGroup(cmd.GroupID) {
			root.AddGroup(&cobra.Group{ID: cmd.GroupID, Title: cmd.GroupID + ":"})
		}
		root.AddCommand(cmd)
	}
	return root
}

// Tree returns every command, hidden ones too, for the manual and for tests to
// read and to parse with. Parsing changes it, so take a new one for each line.
func Tree() *cobra.Command {
	root := newRoot(new(app).commands())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

// Main runs one command line and returns the exit status.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, given: shim.Avoid()}
	offlimits.ShunListed(workerAddresses)
	if len(args) > 0 && args[0] == "hook" {
		return a.hookMain(args)
	}
	root := newRoot(a.commandsFor(args))
	// Whatever fails before a command is entered is bad usage.
	entered := false
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		entered = true
		if err := refuseOnWindows(cmd, args); err != nil {
			return err
		}
		return refuseInsideBox(cmd)
	}
	if len(args) == 1 && args[0] == "--version" {
		root.Version = version()
	}
	root.SetArgs(args)

	cmd, err := root.ExecuteC()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if !entered {
		err = usageError(cmd, err)
	}
	a.printError(err)
	switch {
	case cmd.Annotations[runsCommand] != "":
		return box.StatusRefused
	case fault.IsUsage(err):
		return statusUsage
	}
	return statusNo
}

func usageError(cmd *cobra.Command, err error) error {
	if fault.HintOf(err) != "" {
		return fault.Usage("%w", err)
	}
	cause, suggestion, found := strings.Cut(err.Error(), "\n\nDid you mean this?\n")
	if found {
		return fault.Usage("%s", cause).Hint("did you mean `cordon %s`?", strings.Fields(suggestion)[0])
	}
	return fault.Usage("%w", err).Hint("see `%s --help`", cmd.CommandPath())
}
