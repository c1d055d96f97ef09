package guest

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// contained is set, before anything else happens, in a container's first process.
// An engine has built its box, and left it no capability.
var contained bool

// IsContained reports whether this is such a process. Its main goroutine is then
// locked to the main thread.
func IsContained() bool { return contained }

// ServeContained is the guest of a container, on the main goroutine. It returns
// when the stream on the socket has ended.
func ServeContained(socket int) { serve(socket) }

// setUpContained adds the walls that an engine does not give.
func (g *guest) setUpContained(s *wire.Setup) error {
	rules, err := newRuleset(s.Landlock && LandlockABI() >= MinLandlockABI)
	if err != nil {
		return step("starting Landlock", err)
	}
	b := builder{rules: rules, mounts: s.Mounts}
	if b.root, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	defer unix.Close(b.root)
	if err := b.furnish(); err != nil {
		return err
	}
	// The stream is carried by this process too, which must never lack a thread.
	g.reserveThreads()
	for spare := spareThreads + 1; threadCount() < wire.ContainerTasks-1 && spare < wire.ContainerTasks; spare++ {
		startThreads(spare)
	}
	if err := limitProcesses(s.Processes); err != nil {
		return step("limiting processes", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return step("setting no_new_privs", err)
	}
	if err := g.confine(s, rules); err != nil {
		return err
	}
	// Its parent is the engine's, whose threads may come and go.
	return unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0)
}

// furnish makes the links of a view whose mounts are there, and gathers its rules.
func (b *builder) furnish() error {
	if err := errors.Join(b.rules.allow(b.root, mayList), b.allowAllBut(canary)); err != nil {
		return err
	}
	for _, m := range b.mounts {
		var err error
		switch {
		case m.Kind == wire.Link:
			err = b.link(m.Target, m.Source)
		case m.Kind == wire.Proc:
			err = b.allowAt(m.Target, mayUpdate, 0)
		case m.Kind == wire.Dev:
			err = b.allowAt(m.Target, mayDrive, 0)
		case m.Writable:
			err = b.allowAt(m.Target, mayWrite, 0)
		}
		if err != nil {
			return step("opening "+m.Target, err)
		}
	}
	return nil
}

// allowAllBut lets the box read everything except one file.
func (b *builder) allowAllBut(file string) error {
	for ; file != "/"; file = path.Dir(file) {
		entries, err := os.ReadDir(path.Dir(file))
		if err != nil {
			return err
		}
		for _, e := range entries {
			if name := path.Join(path.Dir(file), e.Name()); name != file && e.Type() != os.ModeSymlink {
				if err := b.allowAt(name, mayRead, unix.O_NOFOLLOW); err != nil {
					return step("opening "+name, err)
				}
			}
		}
	}
	return nil
}

func (b *builder) allowAt(name string, rights uint64, flags int) error {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return b.rules.allow(fd, rights)
}
