package vm

import (
	"slices"

	"cordon/internal/view"
	"cordon/internal/wire"
)

const (
	// shareDir holds the view, in the jail and in the machine.
	shareDir = "/share"
	shareTag = "view"

	jailKernel    = "/vm/kernel"
	jailInitramfs = "/vm/initramfs"
	jailSockets   = "/vm/sockets"

	ownProgram = view.BinDir + "/cordon"
	cpuDir     = "/sys/devices/system/cpu"
	// tiny is the size of a file system that is there only to hold mount points.
	tiny = 64 << 10
)

// ownKernels reports whether m shows a kernel's state, of which the machine has its own.
func ownKernels(m wire.Mount) bool {
	return m.Kind == wire.Proc || m.Kind == wire.Dev || view.Within(m.Target, "/sys")
}

// jailMounts returns the jail's file system, but for the machine's own files: the
// view beneath shareDir, and around it the system's programs and nothing else.
func jailMounts(mounts []wire.Mount) []wire.Mount {
	jail := []wire.Mount{
		{Kind: wire.Proc, Target: "/proc"},
		{Kind: wire.Dev, Target: "/dev"},
		{Kind: wire.Scratch, Target: jailSockets, Writable: true, Size: tiny},
	}
	var shared []wire.Mount
	for _, m := range slices.DeleteFunc(slices.Clone(mounts), ownKernels) {
		switch {
		case !inSystem(m.Target):
		case m.Kind == wire.Link || m.Kind == wire.Bind && !m.Writable && m.Source == m.Target && slices.Contains(systemDirs(), m.Target):
			jail = append(jail, m)
		case m.Kind != wire.Bind || m.Writable:
			jail = append(jail, wire.Mount{Kind: wire.Mask, Target: m.Target})
		}
		if m.Kind == wire.Scratch {
			m.Size = tiny
		}
		m.Target = shareDir + m.Target
		shared = append(shared, m)
	}
	return append(jail, shared...)
}

// machineMounts returns the view as the box in the machine builds it.
func machineMounts(mounts []wire.Mount) (inside []wire.Mount) {
	for _, m := range mounts {
		switch {
		case m.Kind == wire.Pin, m.Kind == wire.Frozen: // the share has them
			continue
		case view.Within(m.Target, "/sys") && m.Target != cpuDir:
			continue
		case ownKernels(m):
		case m.Target == ownProgram: // the guest starts itself again, which takes a Landlock rule for that very file
			m.Source = initPath
		case m.Kind == wire.Bind, m.Kind == wire.Overlay, m.Kind == wire.Public:
			m = wire.Mount{
				Kind: wire.Bind, Target: m.Target, Source: shareDir + m.Target,
				Writable: m.Writable, Private: m.Private, Layered: m.Kind == wire.Overlay,
			}
		}
		inside = append(inside, m)
	}
	return inside
}

// shares returns the targets of those of a machine's mounts that come from the
// host, and those among them that the host may write to with no Refresh.
func shares(inside []wire.Mount) (all, changing []string) {
	for _, m := range inside {
		if m.Kind != wire.Bind || m.Source != shareDir+m.Target {
			continue
		}
		if all = append(all, m.Target); !m.Layered && (m.Writable || !inSystem(m.Target) && m.Target != "/etc") {
			changing = append(changing, m.Target)
		}
	}
	return all, changing
}

// inShare gives paths of the view as the jail has them.
func inShare(paths []string) (shared []string) {
	for _, path := range paths {
		shared = append(shared, shareDir+path)
	}
	return shared
}
