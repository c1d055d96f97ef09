package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/install"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
)

func (a *app) installCommand() *cobra.Command {
	var inProject bool
	var mode policy.HookMode
	cmd := &cobra.Command{
		Use:   "install HARNESS",
		Short: "Have a harness that stays on the host run its shell commands in a box",
		Long: `Add cordon's hook to a harness's settings, and keep the rest of them as it is.
HARNESS is one of ` + strings.Join(install.Harnesses(), ", ") + `. Run it again after
moving cordon, or to change the mode.

This guards against a careless agent: the harness and its file tools stay on the
host. Against a hostile one, use ` + "`cordon run HARNESS`.",
		Example:   "  cordon install claude\n  cordon install codex --project --mode audit",
		ValidArgs: install.Harnesses(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fault.Usage("name one harness").Hint("one of %s", strings.Join(install.Harnesses(), ", "))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.install(args[0], inProject, mode) },
	}
	cmd.Flags().BoolVar(&inProject, "project", false, "change this project's settings, and not the user's")
	cmd.Flags().Var(one(&mode, "MODE"), "mode", "rewrite, tool, audit or off (default: hook.mode in the configuration, else rewrite)")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) install(harness string, inProject bool, mode policy.HookMode) error {
	project, scope, err := hookScope(inProject)
	if err != nil {
		return err
	}
	_, p, broken := a.load()
	site := hookSite(project, p)
	if err := box.MakeState(project.Host); err != nil {
		return err
	}
	result, err := site.Install(harness, scope, string(mode))
	if err != nil {
		return err
	}
	report := installReport{Result: result, Problems: []install.Problem{}, Caveat: install.Caveat + "; " + install.Remedy(result.Harness)}
	for _, found := range site.Examine() {
		if found.Harness == result.Harness && found.Scope == scope {
			report.Mode, report.Step, report.Problems = found.Mode, found.Step, append(report.Problems, found.Problems...)
		}
	}
	if broken != nil {
		report.Problems = append(report.Problems, install.Problem{Effect: install.Blocked, Cause: broken.Error(), Fix: cmp.Or(fault.HintOf(broken), "mend that file")})
	}
	if a.json {
		return a.printJSON(report)
	}
	return a.printInstall(report)
}

type installReport struct {
	install.Result
	Mode     string            `json:"mode"`
	Step     string            `json:"next,omitempty"`
	Problems []install.Problem `json:"problems"`
	Caveat   string            `json:"caveat"`
}

func (a *app) printInstall(r installReport) error {
	did := map[install.Outcome]string{install.Added: "added the hook to", install.Updated: "updated the hook in", install.Unchanged: "the hook is already in"}
	lines := []string{fmt.Sprintf("%s: %s %s (mode %s)", r.Harness, did[r.Outcome], r.Path, r.Mode)}
	if r.Trust != "" {
		lines = append(lines, "  marked it as trusted in "+r.Trust)
	}
	if r.Outcome != install.Unchanged {
		where := map[install.Scope]string{install.Project: " in the project's root"}
		lines = append(lines, "  it applies from the next start of "+r.Harness+where[r.Scope])
	}
	if r.Scope == install.Project {
		lines = append(lines, "  do not commit it: it names this machine's cordon, and would block every command on another")
	}
	if r.Step != "" {
		lines = append(lines, "  next, so that the agent has the tool: "+r.Step)
	}
	for _, line := range append(lines, "  "+install.Caveat, "  "+install.Remedy(r.Harness)) {
		if _, err := fmt.Fprintln(a.stdout, text.Escape(line)); err != nil {
			return err
		}
	}
	for _, p := range r.Problems {
		a.printError(fault.New("warning: %s", p.Cause).Hint("%s", p.Fix))
	}
	return nil
}

func hookScope(inProject bool) (*box.Project, install.Scope, error) {
	if box.Inside() {
		return nil, "", fault.New("this is inside a box, which by policy cannot change the hooks of the host").Hint("ask the user to run this outside")
	}
	project, err := thisProject()
	if err != nil || !inProject {
		return project, install.User, err
	}
	return project, install.Project, project.Check()
}

// hookSite describes where hooks are looked for. p may be nil.
func hookSite(project *box.Project, p *policy.Policy) install.Site {
	h := project.Host
	s := install.Site{Home: h.Home, State: h.State, Etc: "/etc", Program: h.Self, Dir: project.Dir, Mode: string(policy.HookRewrite), Getenv: h.Getenv}
	if runtime.GOOS == "darwin" {
		s.MacSupport = "/Library/Application Support"
	}
	if home := h.Getenv("HOME"); filepath.IsAbs(home) {
		s.Home = home
	}
	if p != nil {
		s.Mode = cmp.Or(string(p.Config.Hook.Mode), s.Mode)
	}
	if project.Check() == nil {
		s.Project = project.Root
	}
	if repo := project.Repo; s.Project != "" && repo != nil && repo.Common != repo.Dir && filepath.Base(repo.Common) == ".git" {
		s.MainCheckout = filepath.Dir(repo.Common)
	}
	// A package manager's link on PATH outlasts the version that it leads to.
	if link, err := exec.LookPath("cordon"); err == nil && sameFile(link, h.Self) && (s.Project == "" || view.Exposed(link, s.Project, nil) == "") {
		s.Program = link
	}
	return s
}

func sameFile(a, b string) bool {
	x, _ := os.Stat(a)
	y, _ := os.Stat(b)
	return os.SameFile(x, y)
}
