package guest

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// builder assembles the view in a new root while the host's is still the
// guest's own. Sources are the supervisor's and are opened by name. Targets
// may lie in what a box wrote, so they are reached by descriptor only.
type builder struct {
	root     int
	rules    *ruleset
	mounts   []wire.Mount
	export   string // see wire.Setup
	staged   int    // counts the entries in stageDir
	refused  overlaysRefused
	overlays map[string]overlay
}

// stageDir, in the new root, holds the files that are mounted elsewhere.
const (
	stageDir  = wire.OwnDir + "/stage"
	emptyFile = stageDir + "/empty"
	emptyDir  = stageDir + "/empty.d"
)

const (
	readWrite = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly  = readWrite | unix.MOUNT_ATTR_RDONLY
)

func buildView(mounts []wire.Mount, export string, rules *ruleset, made map[string]overlay) error {
	defer unix.Umask(unix.Umask(0))
	b := builder{rules: rules, mounts: mounts, export: export, overlays: made}
	if err := b.newRoot(); err != nil {
		return step("making the box's root", err)
	}
	defer unix.Close(b.root)
	overlays := make([]func() (int, error), len(mounts))
	for i, m := range slices.Backward(mounts) { // the writable ones come last, and take longest
		if m.Kind == wire.Overlay || m.Kind == wire.Public {
			overlays[i] = b.startOverlay(m)
		}
	}
	kernel := b.startKernelMounts()
	for i, m := range mounts {
		err := b.add(m, overlays[i])
		// A refused overlay may be why a later mount has no target. Going on
		// lets the supervisor hear of all refusals at once.
		if err != nil && b.refused.cause == nil {
			return cmp.Or(<-kernel, step("mounting "+m.Target, err))
		}
	}
	if err := <-kernel; err != nil {
		return err
	}
	if b.refused.cause != nil {
		return &b.refused
	}
	return step("entering the box's root", b.enter())
}

func (b *builder) newRoot() (err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if b.root, err = newMount("tmpfs", readWrite, "mode=755"); err != nil {
		return err
	}
	// Look-ups start beneath a mount that is stacked on "/", so the host's
	// paths stay in reach.
	if err := unix.MoveMount(b.root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	return errors.Join(
		b.rules.allow(b.root, mayList),
		b.mkdirAll(emptyDir),
		b.writeFile(emptyFile, nil),
		b.writeFile(canary, nil),
	)
}

// enter makes the new root the only one, and read-only.
func (b *builder) enter() error {
	if wire.ViewOff { // the host's scratch files show, with no Landlock rule for them
		_ = b.cover("/tmp", func(int) (int, error) { return cloneMount(unix.AT_FDCWD, "/tmp", readWrite) })
	}
	if err := unix.MountSetattr(b.root, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return err
	}
	if err := unix.Fchdir(b.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

func (b *builder) add(m wire.Mount, finish func() (int, error)) error {
	attrs, rights := uint64(readOnly), uint64(mayRead)
	if m.Writable {
		attrs, rights = readWrite, mayWrite
	}
	var tree int
	var err error
	switch m.Kind {
	case wire.Bind:
		tree, err = cloneMount(unix.AT_FDCWD, m.Source, attrs)
	case wire.Device:
		tree, err = cloneMount(unix.AT_FDCWD, m.Source, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC)
		rights = mayDrive
	case wire.Overlay, wire.Public:
		tree, err = finish()
	case wire.Scratch:
		tree, err = newMount("tmpfs", attrs, "mode=1777", "size="+strconv.FormatInt(m.Size, 10))
	case wire.Text:
		if b.holder(m.Target).Kind == "" {
			return b.plainFile(m.Target, m.Data)
		}
		tree, err = b.text(m.Data)
	case wire.Link:
		return b.link(m.Target, m.Source)
	case wire.Mask:
		return b.cover(m.Target, b.blank)
	case wire.Pin:
		return b.cover(m.Target, func(at int) (int, error) { return cloneMount(at, "", readWrite) })
	case wire.Frozen:
		return b.cover(m.Target, func(at int) (int, error) { return cloneMount(at, "", readOnly) })
	case wire.Proc, wire.Dev:
		return nil // see startKernelMounts
	default:
		err = fmt.Errorf("unknown kind %q", m.Kind)
	}
	if err != nil {
		return err
	}
	if m.Kind == wire.Overlay {
		b.overlays[m.Target] = overlay{tree, m.Writable}
		return b.place(tree, m.Target, rights)
	}
	if err := b.attach(tree, m.Target, rights); err != nil || m.Kind != wire.Bind {
		return err
	}
	for _, f := range m.Replace {
		if err := b.cover(path.Join(m.Target, f.Path), func(int) (int, error) { return b.text([]byte(f.Data)) }); err != nil {
			return err
		}
	}
	return nil
}

// attach is place for a tree that is not needed afterwards.
func (b *builder) attach(tree int, target string, rights uint64) error {
	defer unix.Close(tree)
	return b.place(tree, target, rights)
}

// place mounts tree at target, and grants rights on it.
func (b *builder) place(tree int, target string, rights uint64) error {
	at, err := b.mountPoint(target, isDir(tree))
	if err != nil {
		return err
	}
	defer unix.Close(at)
	if err := moveMount(tree, at); err != nil || exported(b.export, target) {
		return err
	}
	return b.rules.allow(tree, rights)
}

// cover mounts something on top of what is at target, if anything is.
func (b *builder) cover(target string, with func(at int) (int, error)) error {
	at, err := b.open(target)
	// Past a link or a file, what the host has at that path is not in view.
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	// Nor is what the host keeps from this user. A box can reopen its own
	// directories, so those are no excuse.
	if errors.Is(err, unix.EACCES) && !b.holder(target).Writable {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(at)
	tree, err := with(at)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return moveMount(tree, at)
}

// blank returns an empty file or directory, whichever fits over at.
func (b *builder) blank(at int) (int, error) {
	if isDir(at) {
		return cloneMount(b.root, emptyDir[1:], readOnly)
	}
	return cloneMount(b.root, emptyFile[1:], readOnly)
}

func (b *builder) text(data []byte) (int, error) {
	name := b.stage()
	if err := b.writeFile(name, data); err != nil {
		return -1, err
	}
	return cloneMount(b.root, name[1:], readOnly)
}

// plainFile spares a mount where the root itself can hold the file.
func (b *builder) plainFile(target string, data []byte) error {
	if err := errors.Join(b.mkdirAll(path.Dir(target)), b.writeFile(target, data)); err != nil || exported(b.export, target) {
		return err
	}
	fd, err := b.open(target)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return b.rules.allow(fd, mayRead)
}

func (b *builder) stage() string {
	b.staged++
	return stageDir + "/" + strconv.Itoa(b.staged)
}

// mkdirAll and writeFile are for the root's own directories, where no box has
// ever written.
func (b *builder) mkdirAll(dir string) error {
	err := unix.Mkdirat(b.root, "."+dir, 0o755)
	if errors.Is(err, unix.ENOENT) {
		if err = b.mkdirAll(path.Dir(dir)); err == nil {
			err = unix.Mkdirat(b.root, dir[1:], 0o755)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

func (b *builder) writeFile(name string, data []byte) error {
	fd, err := unix.Openat(b.root, name[1:], unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if n, err := unix.Write(fd, data); err != nil || n == len(data) {
		return err
	}
	return unix.ENOSPC
}

// holder returns the mount that target lies in. For the root that is the
// zero Mount.
func (b *builder) holder(target string) wire.Mount {
	for _, m := range slices.Backward(b.mounts) {
		if m.Kind != wire.Pin && strings.HasPrefix(target, m.Target+"/") {
			return m
		}
	}
	return wire.Mount{}
}
