package box

import (
	"cmp"
	"path/filepath"

	"cordon/internal/secret"
	"cordon/internal/view"
)

// Plan is what a run would be.
type Plan struct {
	*view.View
	Argv    []string // redacted
	Harness string
	Secrets []string // each binding, without its value
	// Nix is the command that would first build the dev shell, which the view then lacks.
	Nix []string
}

// Plan works out a run, and leaves the policy as the run would have it. It
// changes nothing, and reads no stored secret, since that may ask for a password.
func (b *Box) Plan(argv []string) (*Plan, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	if err := cmp.Or(b.checkBackend(argv), b.checkImage()); err != nil {
		return nil, err
	}
	stored, err := secret.NewStore(b.Host.Config).List()
	if err != nil {
		return nil, err
	}
	a, err := b.newAccess(argv, func(name string) (string, error) {
		for _, s := range stored {
			if s.Name == name {
				return "the stored value of " + name, nil
			}
		}
		return secret.NewStore(b.Host.Config).Lookup(name)
	}, nil)
	if err != nil {
		return nil, err
	}
	if b.Uncontained() {
		return &Plan{View: view.Bare(b.Host, b.Policy, b.Dir), Argv: a.redacted(a.argv)}, nil
	}
	nix, err := a.planShell()
	if err != nil {
		return nil, err
	}
	hidden, err := b.hidden()
	if err != nil {
		return nil, err
	}
	w, err := b.workspace(b.Policy.Workspace, filepath.Join(b.data, "changes"), hidden)
	if err != nil {
		return nil, err
	}
	w.dryRun = true
	v, err := w.view(entry{policy: b.Policy, dir: b.Dir, extra: a.extra})
	return &Plan{v, a.redacted(a.argv), a.harness, a.bound, nix}, err
}

func (a *access) redacted(argv []string) []string {
	out := make([]string, len(argv))
	for i, arg := range argv {
		out[i] = a.vault.Redact(arg)
	}
	return out
}

// hidden resolves what the policy hides, and warns where that hides less than
// the user may think.
func (b *Box) hidden() ([]string, error) {
	paths, unmatched, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return nil, err
	}
	for _, pattern := range unmatched {
		if b.Policy.HiddenByFlag(pattern) {
			b.Notify("--hide " + pattern + " matches nothing, so nothing is hidden there")
		}
	}
	inProject := beneath(b.Root, paths...)
	if b.Repo == nil || len(inProject) == 0 {
		return paths, nil
	}
	index, err := b.Repo.OpenIndex()
	if err != nil {
		return nil, err
	}
	defer index.Close()
	for _, path := range inProject {
		if _, tracked := index.Lookup(path); tracked || index.HasDir(path) {
			b.Notify(path + " is hidden, but it is tracked, so git still has it: the box can read it from the history, and git there sees it as changed")
		}
	}
	return paths, nil
}
