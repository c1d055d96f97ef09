package guest

import (
	"cmp"
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// startKernelMounts builds /proc and /dev in the background. They take many
// calls, and nothing else depends on what is in them.
func (b *builder) startKernelMounts() <-chan error {
	var jobs []func() error
	for _, m := range b.mounts {
		if build := map[wire.Kind]func(string) error{wire.Proc: b.proc, wire.Dev: b.dev}[m.Kind]; build != nil {
			made := b.mkdirAll(m.Target) // now, so that no other mount races for it
			jobs = append(jobs, func() error { return step("mounting "+m.Target, cmp.Or(made, build(m.Target))) })
		}
	}
	done := make(chan error, 1)
	go func() {
		var first error
		for _, job := range jobs {
			first = cmp.Or(first, job())
		}
		done <- first
	}()
	return done
}

// proc mounts the box's own /proc, with the parts that belong to the whole
// machine read-only.
func (b *builder) proc(target string) error {
	if wire.PIDOff && !wire.NetworkOff {
		_ = writeSetting(unix.AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
	}
	if wire.PIDOff || wire.NetworkOff {
		return b.add(wire.Mount{Kind: wire.Bind, Source: "/proc", Target: target}, nil)
	}
	tree, err := newMount("proc", readWrite|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return err
	}
	// The box's network is its own, and servers in it may take any port.
	if err := writeSetting(tree, "sys/net/ipv4/ip_unprivileged_port_start", "0"); err != nil {
		return err
	}
	defer unix.Close(tree)
	shared := []string{"sys", "sysrq-trigger", "irq", "bus", "keys"}
	if unix.Getuid() == 0 {
		// Root owns every entry. With no capability at all it could write
		// them, or change their modes for the host as well.
		if shared, err = sharedEntries(tree); err != nil {
			return err
		}
	}
	// A bind of a read-only mount is read-only, so each entry takes one call.
	readOnlyNow := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := errors.Join(b.place(tree, target, mayUpdate), unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &readOnlyNow), unix.Fchdir(tree)); err != nil {
		return err
	}
	for _, name := range shared {
		var st unix.Stat_t
		switch err = unix.Lstat(name, &st); {
		case errors.Is(err, unix.ENOENT):
			continue
		case st.Mode&unix.S_IROTH == 0 || name == "keys":
			err = b.cover(path.Join(target, name), b.blank)
		default:
			err = unix.Mount(name, name, "", unix.MS_BIND, "")
		}
		if err != nil {
			return step(name, err)
		}
	}
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
}

// sharedEntries lists what is at the top of a new /proc, less the guest's own
// directory and the links into it.
func sharedEntries(proc int) ([]string, error) {
	entries, err := readDir(proc, ".")
	var names []string
	for _, e := range entries {
		if e.Type() != os.ModeSymlink && e.Name() != "1" {
			names = append(names, e.Name())
		}
	}
	return names, err
}

func readDir(parent int, name string) ([]os.DirEntry, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	return dir.ReadDir(-1)
}

func writeSetting(proc int, name, value string) error {
	fd, err := unix.Openat(proc, name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return step(name, err)
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(value))
	return step(name, err)
}

// dev fills /dev with the harmless devices and with terminals of the box's own.
func (b *builder) dev(target string) error {
	// A device on a read-only mount can be written, but root cannot change
	// the owner or mode of the host's node through it.
	const device = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		tree, err := cloneMount(unix.AT_FDCWD, "/dev/"+name, device)
		if err == nil {
			err = b.attach(tree, path.Join(target, name), mayDrive)
		}
		if err != nil {
			return step(name, err)
		}
	}
	terminals, err := newMount("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666", "mode=620", "max=256")
	if err != nil {
		return step("pts", err)
	}
	return errors.Join(
		b.attach(terminals, target+"/pts", mayDrive),
		b.link(target+"/ptmx", "pts/ptmx"),
		b.link(target+"/fd", "/proc/self/fd"),
		b.link(target+"/stdin", "/proc/self/fd/0"),
		b.link(target+"/stdout", "/proc/self/fd/1"),
		b.link(target+"/stderr", "/proc/self/fd/2"),
	)
}
