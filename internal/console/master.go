package console

import (
	"io"
	"os"

	"cordon/internal/farterm"
	"cordon/internal/sys/unix"
)

// master is the box's terminal: its real master side, or a socket that stands in
// for one on another machine.
type master struct {
	*os.File
	far *farterm.Terminal // nil for a real one
}

func asMaster(f *os.File) master {
	if info, err := f.Stat(); err == nil && info.Mode().Type() == os.ModeSocket {
		return master{f, &farterm.Terminal{Socket: f}}
	}
	return master{File: f}
}

func (m master) keys() io.Writer {
	if m.far != nil {
		return m.far
	}
	return m.File
}

func (m master) setModes(settings *unix.Termios) error {
	if m.far != nil {
		return m.far.SetModes(settings)
	}
	return unix.IoctlSetTermios(fdOf(m.File), setSettings, settings)
}

// takeSizeOf gives it the size of another terminal.
func (m master) takeSizeOf(other *os.File) {
	size, err := unix.IoctlGetWinsize(fdOf(other), unix.TIOCGWINSZ)
	switch {
	case err != nil:
	case m.far != nil:
		_ = m.far.Resize(size.Row, size.Col, size.Xpixel, size.Ypixel)
	default:
		_ = unix.IoctlSetWinsize(fdOf(m.File), unix.TIOCSWINSZ, size)
	}
}
