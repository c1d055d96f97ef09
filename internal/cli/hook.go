package cli

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/hook"
	"cordon/internal/policy"
	"cordon/internal/view"
)

func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook HARNESS",
		Short: "Answer a harness that asks what to do with a shell command",
		Long: `Read a harness's request on stdin, and answer in its dialect: by default with a
line that runs the command in the project's box. ` + "`cordon install`" + ` has a harness call
this. HARNESS is one of ` + strings.Join(hook.Names(), ", ") + `.

Every failure blocks the command, and exits with 2.`,
		Example: `  echo '{"cwd": "'$PWD'", "tool_name": "Bash", "tool_input": {"command": "make"}}' | cordon hook claude`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := hook.Named(args[0])
			if err != nil {
				return err
			}
			x := hook.Exchange{Harness: h, In: a.stdin, Out: a.stdout.file(), Err: a.stderr.file(), Patience: hook.Patience}
			x.Decide = func(r *hook.Request) (hook.Answer, error) { return a.decideHook(h, r) }
			return exitStatus(x.Serve())
		},
	}
	cmd.Flags().Var(one(&a.flags.Hook.Mode, "MODE"), "mode", "rewrite (default), tool (deny, and point to the MCP tool), audit (record only) or off")
	return cmd
}

// hookMain is Main for the hook, which has no time to build the other commands,
// and no exit status for a failure but one.
func (a *app) hookMain(args []string) int {
	root := a.rootOf(a.hookCommand())
	root.PersistentPreRunE = refuseOnWindows
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if lost := a.stdout.err(); lost != nil { // of the help
		err = lostOutput(lost)
	}
	if status, ok := err.(exitStatus); ok || err == nil { //nolint:errorlint // it is never wrapped
		return int(status)
	}
	status := hook.Refuse(a.stderr, usageError(cmd, err))
	a.drainStdin()
	return status
}

// drainStdin lets the harness finish its request. It may take a failed write
// for a hook that has no objection.
func (a *app) drainStdin() {
	if isTerminal(a.stdin) {
		return
	}
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, a.stdin)
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
}

// refusePlantedConfig keeps a project from choosing the mode through HOME or
// XDG_CONFIG_HOME, which its settings for the harness can set. A session that
// starts in the account's real home also holds the configuration, and may pass.
func refusePlantedConfig(b *box.Box) error {
	if !view.Within(b.Host.Config, b.Root) {
		return nil
	}
	if _, home := view.Account(b.Host.UID); home != "" && view.Within(home, b.Root) {
		return nil
	}
	return b.Check()
}

const useTheTool = "cordon: by the user's policy, shell commands do not run on this machine directly. " +
	"Run this command in the project's box, with the tool `run` of the MCP server `cordon`. " +
	"If there is no such tool, ask the user to add `cordon mcp` as an MCP server."

func (a *app) decideHook(h hook.Harness, r *hook.Request) (answer hook.Answer, err error) {
	if r.Line == "" || box.Inside() {
		return answer, nil
	}
	dir, err := h.SessionDir(r, os.Getenv)
	if err != nil {
		return answer, err
	}
	b, err := a.harnessBox(dir, dir)
	if err != nil {
		return answer, err
	}
	keys := b.Policy.Config.Hook
	if a.flags.Hook.Mode == "" {
		if err := refusePlantedConfig(b); err != nil {
			return answer, err
		}
	}
	if keys.Mode == policy.HookOff {
		return answer, nil
	}
	if keys.Mode == policy.HookAudit {
		return answer, b.Audit(h.Name, r.Session, r.Dir, r.Line)
	}
	if r.Tool == "PowerShell" {
		return hook.Answer{Deny: "cordon: by the user's policy, commands run in a box, which PowerShell's cannot. Use the Bash tool."}, nil
	}
	w := hook.Wrapper{Harness: h, Cordon: b.Host.Self, Project: b.Root, Shell: h.Shell(os.Getenv)}
	line := w.Unwrap(r.Line)
	argv := hook.SimpleCall(line, policy.Spell(keys.Passthrough))
	if argv != nil {
		if _, err := b.HostProgram(argv[0]); err != nil {
			argv = nil
		}
	}
	if argv == nil && keys.Mode == policy.HookTool {
		return hook.Answer{Deny: useTheTool}, nil
	}
	if err := b.Usable(); err != nil {
		return answer, err
	}
	if argv != nil {
		return hook.Answer{Line: w.OnHost(argv)}, nil
	}
	answer.Line, err = w.Contain(line)
	return answer, err
}
