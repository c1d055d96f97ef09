package box

import (
	"cordon/internal/backend"
	"cordon/internal/devcontainer"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// checkImage refuses an image that would not run, and says why a project's
// devcontainer.json has not supplied one that is needed.
func (b *Box) checkImage() error {
	if b.Policy.Backend != policy.Container || b.Policy.Config.Run.Image != "" {
		return b.Policy.CheckImage()
	}
	_, err := devcontainer.Trusted(b.Host.State, b.Root)
	return err
}

// buildView works out a view over the host's system, or over an image's.
func (w *workspace) buildView(s view.Spec) (*view.View, error) {
	if w.features().Has(backend.HostSystem) {
		return view.Build(s)
	}
	return view.OverImage(s)
}

// boot starts a guest that has waited for its view, and lets its image complete that.
func (w *workspace) boot(s *sandbox, e entry) error {
	if pod, ok := s.Guest.(interface{ Image() backend.Booted }); ok {
		s.image = imageOf(pod.Image())
	}
	guest, ok := s.Guest.(backend.Imaged)
	if !ok {
		return nil
	}
	v := s.view
	booted, err := guest.Boot(backend.Boot{Hostname: v.Hostname, Mounts: v.Mounts(), User: view.Getenv(v.Env, "LOGNAME"), Home: w.Host.Home, State: w.Host.State})
	if err != nil {
		return err
	}
	v.Adopt(view.Image{Env: booted.Env, Shell: booted.Shell, Root: booted.Root}, w.Host, e.dir, e.policy.Env)
	s.image = imageOf(booted)
	return nil
}

func imageOf(booted backend.Booted) *journal.Image {
	return &journal.Image{Name: booted.Image, ID: booted.ID, Engine: booted.Engine, Unpinned: !policy.Image(booted.Image).Pinned()}
}
