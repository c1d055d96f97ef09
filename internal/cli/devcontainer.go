package cli

import (
	"fmt"
	"path/filepath"
	"time"

	"cordon/internal/box"
	"cordon/internal/devcontainer"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

type devcontainerJSON struct {
	File    string `json:"file"`
	Digest  string `json:"digest"`
	Image   string `json:"image"`
	Trusted bool   `json:"trusted"`

	grant func() error
}

// withDevcontainer lays the image of a trusted devcontainer.json beneath a policy
// that needs one. If there is none to be had, a run says why.
func withDevcontainer(project *box.Project, p *policy.Policy) (*policy.Policy, error) {
	if p.Backend != policy.Container || p.Config.Run.Image != "" {
		return p, nil
	}
	f, _ := devcontainer.Trusted(project.Host.State, project.Root)
	if f == nil {
		return p, nil
	}
	return p.Over(policy.Layer{Name: f.Path, Role: policy.Profile, Run: policy.RunKeys{Image: f.Image}})
}

// describeDevcontainer reads the file once, so that what is granted is what was
// shown. It returns nil for a project that has none.
func describeDevcontainer(project *box.Project) (*devcontainerJSON, error) {
	f, err := devcontainer.Read(project.Root)
	if f == nil {
		return nil, err
	}
	store := devcontainer.Store(project.Host.State, project.Root)
	before, err := store.Digest()
	j := &devcontainerJSON{File: f.Path, Digest: f.Digest, Image: string(f.Image), Trusted: before == f.Digest}
	j.grant = func() error {
		j.Trusted = true
		return store.Grant(f.Digest, time.Now())
	}
	return j, err
}

func (a *app) showDevcontainer(j *devcontainerJSON) {
	if j != nil && !a.json {
		fmt.Fprintf(a.stdout, "%s (%s)\nIt gives the container backend the image %s. Nothing else in it takes effect.\n", text.Escape(j.File), j.Digest, j.Image)
	}
}

func (a *app) trustDevcontainer(yes bool) error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	j, err := describeDevcontainer(project)
	if err != nil {
		return err
	}
	if j == nil {
		return fault.New("there is no .devcontainer/devcontainer.json or .devcontainer.json in %s", project.Root).
			Hint("name the image for each run with --image, or as run.image in your config.toml")
	}
	a.showDevcontainer(j)
	return a.settleTrust(filepath.Base(j.File), "--devcontainer ", yes, &j.Trusted, j, j.grant)
}

// revokeDevcontainer reports whether one was trusted.
func (a *app) revokeDevcontainer(project *box.Project) (was bool, err error) {
	if was, err = devcontainer.Store(project.Host.State, project.Root).Revoke(); was {
		a.note("devcontainer.json is no longer trusted")
	}
	return was, err
}
