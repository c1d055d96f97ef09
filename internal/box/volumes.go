package box

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/volume"
)

func (b *Box) volumeStore() volume.Store {
	if b.OwnVolumes {
		return volume.Store(filepath.Join(b.data, "volumes"))
	}
	return b.Volumes()
}

// volumesOf lists the volumes of a policy, and refuses one that has no place in the project.
func (b *Box) volumesOf(p *policy.Policy) (volumes []view.Volume, err error) {
	if len(p.Config.Volumes) == 0 {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Config.Volumes)) {
		v := view.Volume{Name: name, Source: b.volumeStore().Data(name), Target: p.VolumePath(name)}
		for _, path := range beneath(b.Root, v.Target) {
			if err := b.checkMountPoint(path); err != nil {
				return nil, fmt.Errorf("volume %s cannot be at %s: %w", name, path, err)
			}
		}
		// An agent's settings are put in the box's own home, and must stay its own.
		if inHome := beneath(b.Host.Home, v.Target); len(inHome) > 0 && !view.Within(v.Target, b.Root) {
			if reason := change.CoversHeld(inHome[0], nil); reason != "" {
				return nil, fault.Usage("volume %s cannot be at %s: it would cover a held path (%s)", name, v.Target, reason).
					Hint("choose a directory that holds no settings, such as ~/.cargo/registry")
			}
		}
		volumes = append(volumes, v)
	}
	return volumes, nil
}

// checkMountPoint is for a path from the top of the project.
func (b *Box) checkMountPoint(path string) error {
	const elsewhere = "choose a directory that holds only what is built or downloaded"
	if reason := change.CoversHeld(path, b.Policy.Hold); reason != "" {
		return fault.Usage("it would cover a held path (%s)", reason).Hint(elsewhere)
	}
	full := filepath.Join(b.Root, path)
	switch info, err := os.Lstat(full); {
	case resolve(full) != full || err == nil && !info.IsDir():
		return fault.Usage("that is a file or a link, or lies behind a link").Hint(elsewhere)
	case err != nil:
		return fault.Usage("there is no such directory, and cordon makes none in a project").
			Hint("make it with `mkdir -p %s`, or put the volume outside the project", text.Shell(full))
	case b.Repo == nil:
		return nil
	case view.Within(full, b.Repo.Common) || view.Within(b.Repo.Common, full):
		return fault.Usage("it would cover git's own directory").Hint(elsewhere)
	}
	index, err := b.Repo.OpenIndex()
	if err != nil {
		return err
	}
	defer index.Close()
	if _, submodule := index.Lookup(path); submodule || index.HasDir(path) {
		return fault.Usage("git tracks files there, which the box would see as deleted").Hint(elsewhere)
	}
	return nil
}

// useVolumes makes the box's volumes, and holds them until it closes. It returns
// where they are mounted.
func (l *liveBox) useVolumes() (targets []string, err error) {
	volumes, err := l.volumesOf(l.Policy)
	for _, v := range volumes {
		made, release, err := l.volumeStore().Use(v.Name)
		if err != nil {
			return nil, err
		}
		l.onClose(release)
		l.volumeIDs, targets = append(l.volumeIDs, made.ID+v.Target), append(targets, v.Target)
	}
	return targets, err
}
