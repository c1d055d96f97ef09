package view

import (
	"cordon/internal/fault"
	"cordon/internal/wire"
)

// Volume is a directory of cordon's that a box may write to.
type Volume struct {
	Name, Source, Target string
}

func (v Volume) why() string { return "volume " + v.Name }

// volumes comes before the package caches, each of which gives way to one.
func (b *builder) volumes() error {
	for _, v := range b.Volumes {
		// Only in these can the guest make a mount point without touching the host.
		switch top := b.holder(v.Target); {
		case kernelPath(v.Target) || IsSystem(v.Target) || v.Target == "/" || Within(v.Target, wire.OwnDir) || Within(v.Target, "/etc"):
			return misplaced(v, "that is the system's, or cordon's own")
		case Within(v.Target, b.Host.State) || Within(v.Target, b.Host.Config):
			return misplaced(v, "that is cordon's own")
		case top.Kind != "" && top.Kind != wire.Scratch && !top.Private && top.Target != b.Project:
			return misplaced(v, "it lies in "+top.Target+" ("+top.Why+")")
		}
		b.add(v.why(), wire.Mount{Kind: wire.Bind, Target: v.Target, Source: v.Source, Writable: true}, "")
	}
	return nil
}

// checkVolumes refuses one that has anything else of the view in it, or is hidden.
func (b *builder) checkVolumes() error {
	for _, v := range b.Volumes {
		for _, e := range b.entries {
			if e.Why != v.why() && (Within(e.Target, v.Target) || Within(v.Target, e.Target) && (e.Kind == wire.Mask || e.Kind == wire.Link)) {
				return misplaced(v, "it overlaps "+e.Target+" ("+e.Why+")")
			}
		}
	}
	return nil
}

func misplaced(v Volume, why string) error {
	return fault.Usage("volume %s cannot be at %s: %s", v.Name, v.Target, why).Hint("give it a directory of its own, such as ~/.cache/%s", v.Name)
}
