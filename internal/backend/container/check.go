package container

import (
	"maps"
	"slices"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/mountinfo"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// check refuses a container that is not as it was asked for, and keeps the layers
// of one that is. Where it runs on this kernel, the facts are read from outside.
func (c *container) check(l launch, r *report) error {
	if r.owner(l) != l.user {
		return fault.New("%s gives the container no id that is yours, so its files would be another's", c.engine.kind).
			Hint("switch off Docker's userns-remap, or Podman's userns=auto")
	}
	f, held := r.Facts, backend.Reported
	if c.local = findLocal(l); c.local != nil {
		f, held = c.local.facts(r.Facts), backend.Enforced
	}
	if err := checkMounts(l.mounts, r.Places, f.Mounts, c.local != nil); err != nil {
		return err
	}
	if err := checkDevices(l.mounts, r.Devices); err != nil {
		return err
	}
	// Without a cgroup, the guest sets a limit on its user, which Measure reads back.
	if c.limits.Pids != 0 && f.Unprivileged && (f.Limits.Pids == 0 || f.Limits.Pids > c.limits.Pids) {
		c.byRlimit, f.Limits.Pids = true, c.limits.Pids
	}
	if missing := c.limits.missing(f.Limits); missing != nil {
		return c.engine.ignores(missing)
	}
	c.layers = backend.Layers{"image_pin": backend.Enforced}
	if !c.image.name.Pinned() {
		c.layers["image_pin"] = backend.Waived
	}
	c.limits.record(c.layers, held)
	found := map[string]bool{"read_only_root": true, "network_namespace": !f.Routed}
	if c.local != nil {
		own := namespaces("self")
		for name, layer := range map[string]string{"mnt": "mount", "pid": "pid", "ipc": "ipc", "uts": "uts", "cgroup": "cgroup", "net": "network", "user": "user"} {
			found[layer+"_namespace"] = f.Namespaces[name] != "" && f.Namespaces[name] != own[name] && (name != "net" || !f.Routed)
		}
		if !found["user_namespace"] {
			delete(found, "user_namespace")
			c.layers["user_namespace"] = backend.Unavailable
		}
	}
	return record(c.layers, found, held)
}

// record adds what was found to the layers, and fails if one of them is missing.
func record(layers backend.Layers, found map[string]bool, held string) error {
	for _, layer := range slices.Sorted(maps.Keys(found)) {
		if !found[layer] {
			return fault.New("the container was built, but the kernel does not show its %s in force", strings.ReplaceAll(layer, "_", " ")).
				Hint("nothing was run; look for what overrides it in the engine's configuration")
		}
		layers[layer] = held
	}
	return nil
}

// checkMounts compares a container's mounts with those that were asked for. An
// engine's configuration can add its own, and a link may have been swapped in.
func checkMounts(asked []mount, places []place, table string, sameInodes bool) error {
	has, wants := mountinfo.Writable(table), layout{}
	for i, m := range asked {
		at := places[i]
		if writable, ok := has[at.Real]; !ok || writable != m.writable || sameInodes && m.source != "" && at.Inode != m.inode {
			return fault.New("the container's %q is not what cordon mounted there", m.target).Hint("nothing was run; a link in the image may be in the way, or the path changed meanwhile")
		}
		m.target = at.Real
		wants.mounts = append(wants.mounts, m)
	}
	for _, point := range slices.Sorted(maps.Keys(has)) {
		in := wants.holder(point)
		// Nothing new can be made in /proc or /sys.
		engines := view.Within(point, "/proc") || view.Within(point, "/sys") || point == "/dev" || usualInDev(point) || strings.HasSuffix(point, "/run/.containerenv")
		switch {
		case point == "/" && has[point]:
			return fault.New("the container's root is writable")
		case point == "/", engines, in.target == point:
		case in.source == "":
			return errAdded(point)
		case has[point] && !in.writable:
			return fault.New("%q is a mount of its own inside %q, and the engine leaves it writable", point, in.target).Hint("--read a narrower path")
		}
	}
	return nil
}

// checkDevices refuses a device that an engine's configuration, or a hook of its
// runtime, has added. A rootful engine makes one with no mount.
func checkDevices(asked []mount, names []string) error {
	wants := layout{mounts: asked}
	for _, name := range names {
		if path := "/dev/" + name; !usualInDev(path) && !wants.uses(path) {
			return errAdded(path)
		}
	}
	return nil
}

// usualInDev reports whether every container has the path.
func usualInDev(path string) bool {
	name, ok := strings.CutPrefix(path, "/dev/")
	return ok && slices.Contains(strings.Fields("core fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero"), name)
}

func errAdded(path string) error {
	return fault.New("the engine has put %q in the container, which cordon did not ask for", path).
		Hint("nothing was run; take it out of the engine's configuration, such as containers.conf or mounts.conf")
}

// Measure implements backend.Guest. Landlock, which no kernel reports, is the
// guest's own finding, as it is for the native backend.
func (c *container) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers, err := c.Guest.Measure(ready)
	if err != nil {
		return nil, err
	}
	maps.Copy(layers, c.layers)
	if c.local == nil {
		return layers, nil
	}
	if layers["landlock"] == backend.Reported {
		layers["landlock"] = backend.Enforced
	}
	return layers, record(layers, confinement(c.local.name(), c.rlimit()), backend.Enforced)
}

// rlimit is the most tasks that RLIMIT_NPROC must allow, or 0 if a cgroup counts them.
func (c *container) rlimit() int {
	if c.byRlimit {
		return c.limits.Pids
	}
	return 0
}
