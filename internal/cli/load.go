package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/trust"
	"cordon/internal/view"
)

func workingDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", noWorkingDir(err)
	}
	return dir, nil
}

func noWorkingDir(cause error) error {
	return fault.Usage("cannot find the working directory: %w", cause).Hint("it may have been removed or replaced; change to the project's directory again")
}

// toMend gives a next step to the error of a file of configuration.
func toMend(err error) error {
	switch {
	case fault.HintOf(err) != "" || !fault.IsUsage(err):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fault.Usage("%w", err).Hint("name a file that exists, or leave --policy out")
	case errors.Is(err, fs.ErrPermission):
		return fault.Usage("%w", err).Hint("see to the owner and the mode of that file, so that you can read it")
	case errors.Is(err, syscall.EISDIR):
		return fault.Usage("%w", err).Hint("the configuration is one TOML file, such as config.toml")
	}
	return fault.Usage("%w", err).Hint("mend that file; `cordon policy schema` describes every key")
}

func thisProject() (*box.Project, error) {
	host, err := box.ThisHost()
	if err != nil {
		return nil, err
	}
	dir, err := workingDir()
	if err != nil {
		return nil, err
	}
	return box.FindProject(host, dir)
}

// load finds the project, and merges every layer of its policy.
func (a *app) load() (*box.Project, *policy.Policy, error) {
	project, err := thisProject()
	if err != nil {
		return nil, nil, err
	}
	return a.loadFor(project)
}

// loadToLook is load for a command that starts and applies nothing. It does
// without a project's file that cannot be used, so that no repository can keep
// the user from seeing, ending or dropping what a box has done.
func (a *app) loadToLook() (*box.Project, *policy.Policy, error) {
	project, err := thisProject()
	if err != nil {
		return nil, nil, err
	}
	_, p, broken := a.loadFor(project)
	if broken == nil || a.applying {
		return project, p, broken
	}
	if p, err = a.merge(project, policy.Layer{Role: policy.Untrusted}); err == nil && !a.toldBroken {
		a.toldBroken = true
		a.notef("going on without %s, though nothing can be run or applied until it is mended: %v", policy.ProjectFile, broken)
	}
	return project, p, err
}

func (a *app) loadFor(project *box.Project) (*box.Project, *policy.Policy, error) {
	file, digest, err := policy.LoadProject(project.Root)
	if err != nil {
		return nil, nil, toMend(err)
	}
	if digest != "" {
		trusted, err := trust.Of(project.Host.State, project.Root).Digest()
		if err != nil {
			return nil, nil, err
		}
		if trusted == digest {
			file.Role = policy.Trusted
		}
	}
	p, err := a.merge(project, file)
	if err == nil {
		p, err = withDevcontainer(project, p)
	}
	return project, p, err
}

// merge joins the project's file to the machine's, the operator's and the flags.
func (a *app) merge(project *box.Project, file policy.Layer) (*policy.Policy, error) {
	machine, err := policy.Load(policy.MachineFile, true)
	if err != nil {
		return nil, toMend(err)
	}
	machine.Role = policy.Machine
	own, err := policy.Load(cmp.Or(a.policyFile, filepath.Join(project.Host.Config, "config.toml")), a.policyFile == "")
	if err != nil {
		return nil, toMend(err)
	}
	a.flags.Dir = project.Dir
	p, err := policy.Merge(project.Root, project.Host.Home, machine, own, a.flags, file)
	if err != nil {
		return nil, err
	}
	return p, cmp.Or(refuseExposed("operator's", own.Name, project, p), refuseExposed("machine's", machine.Name, project, p))
}

// refuseExposed refuses a file that a repository or a box could change.
func refuseExposed(whose, path string, project *box.Project, p *policy.Policy) error {
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = project.Dir + "/" + path
	}
	switch place := view.Exposed(path, project.Root, p.Write); {
	case place == project.Root && project.Check() == nil: // else a run has a better reason
		return fault.Usage("the %s configuration, %s, lies inside the project, which is not trusted", whose, path).Hint("move it out of %s", place)
	case place != project.Root && place != "":
		return fault.Usage("the %s configuration, %s, lies in %s, where a box may write", whose, path, place).Hint("move it, or narrow --write")
	}
	return nil
}
