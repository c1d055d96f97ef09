package guest

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// overlay is a mount that the guest keeps hold of, since the box may move the
// directories above it.
type overlay struct {
	fd       int
	writable bool
}

// refresh answers a wire.Refresh. It must not run on the confined main thread.
// The runtime's other threads have kept their capabilities; nothing in the box
// can signal or trace them, and they take orders only from the supervisor.
func (g *guest) refresh(r *wire.Refresh, files []*os.File) {
	defer wire.CloseAll(files)
	if len(files) != 1 {
		return
	}
	answer := wire.NewConn(wire.NewUnix(int(files[0].Fd())))
	top, err := g.refreshed(r)
	if err != nil {
		_ = answer.Send(wire.Message{Failed: failure(err)})
		return
	}
	defer top.Close()
	_ = answer.Send(wire.Message{Refreshed: &wire.Refreshed{}}, top)
}

func (g *guest) refreshed(r *wire.Refresh) (top *os.File, err error) {
	if len(r.Targets) == 0 {
		return nil, errors.New("no overlay is named")
	}
	for _, target := range r.Targets {
		o, ok := g.overlays[target]
		if !ok {
			return nil, errors.New("there is no overlay at " + target)
		}
		if err := o.forget(); err != nil {
			return nil, step("refreshing "+target, err)
		}
		for _, mask := range r.Masks {
			if rest, inside := strings.CutPrefix(mask, target+"/"); inside {
				if err := o.mask("/" + rest); err != nil {
					return nil, step("hiding "+mask, err)
				}
			}
		}
	}
	fd, err := unix.FcntlInt(uintptr(g.overlays[r.Targets[0]].fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "overlay"), nil
}

// forget is MS_REMOUNT by descriptor. It changes no option and no flag of the mount.
func (o overlay) forget() error {
	fs, err := unix.Fspick(o.fd, "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fs)
	if !o.writable {
		if err := unix.FsconfigSetFlag(fs, "ro"); err != nil {
			return err
		}
	}
	return unix.FsconfigReconfigure(fs)
}

func (o overlay) mask(path string) error {
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	inside := builder{root: o.fd, mounts: []wire.Mount{{Kind: wire.Overlay, Writable: o.writable}}}
	return inside.cover(path, (&builder{root: root}).blank)
}
