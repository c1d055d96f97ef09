package console

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/sys/unix"
)

// terminal joins the user's terminal to the box's.
type terminal struct {
	master   master
	resizing sync.Mutex
	keyboard *os.File
	screen   io.Writer
	// shared says that other programs may be writing to the user's terminal,
	// which then keeps the job of turning "\n" into "\r\n".
	shared bool
	// interrupted says that the last thing typed held the interrupt key.
	interrupted atomic.Bool

	// These are set while the terminal is taken.
	saved   *unix.Termios
	stop    *stopper
	stopped chan struct{}
}

// openTerminal gives master the settings of the user's terminal. ttys holds
// those of stdin, stdout and stderr that are one.
func openTerminal(master *os.File, ttys [3]*os.File) (*terminal, error) {
	t := &terminal{master: asMaster(master), keyboard: cmp.Or(ttys[:]...), screen: cmp.Or(ttys[1], ttys[2], ttys[0])}
	t.shared = ttys[0] == nil || ttys[1] == nil || !t.inForeground()
	settings, err := unix.IoctlGetTermios(fdOf(t.keyboard), getSettings)
	if err != nil {
		return nil, err
	}
	if !t.inForeground() {
		// The settings now are those of a shell's line editor.
		settings.Lflag |= unix.ICANON | unix.ECHO | unix.ISIG
		settings.Iflag |= unix.ICRNL
	}
	if t.shared {
		settings.Oflag &^= unix.OPOST
	}
	t.master.takeSizeOf(t.keyboard)
	return t, t.master.setModes(settings)
}

// inForeground reports whether the supervisor may use the terminal. One that
// is not its controlling terminal has no foreground to be in.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetInt(fdOf(t.keyboard), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

func (t *terminal) resize() {
	if t.master.far == nil {
		t.master.takeSizeOf(t.keyboard)
		return
	}
	go func() { // it may wait behind keys that the box does not read
		t.resizing.Lock()
		defer t.resizing.Unlock()
		t.master.takeSizeOf(t.keyboard)
	}()
}

func (t *terminal) take() bool {
	if t.saved != nil {
		return true
	}
	fd := fdOf(t.keyboard)
	saved, err := unix.IoctlGetTermios(fd, getSettings)
	if err != nil || !t.inForeground() {
		return false
	}
	if t.stop, err = newStopper(); err != nil {
		return false
	}
	ahead := typedAhead(fd, saved)
	raw := *saved
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if !t.shared {
		raw.Oflag &^= unix.OPOST
	}
	_ = unix.IoctlSetTermios(fd, setSettings, &raw)
	t.saved, t.stopped = saved, make(chan struct{})
	t.resize()
	go t.relayKeys(fd, ahead, saved.Cc[unix.VINTR])
	return true
}

// typedAhead reads the lines that are waiting. An end-of-file among them would
// turn into a NUL byte once the terminal is raw. So would one typed after the last
// look, so it first makes that key an ordinary one.
func typedAhead(fd int, settings *unix.Termios) (keys []byte) {
	literal := *settings
	literal.Cc[unix.VEOF] = noKey
	_ = unix.IoctlSetTermios(fd, setSettings, &literal)
	buf := make([]byte, 4096)
	for range 4096 {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := poll(ready, 0); err != nil || ready[0].Revents != unix.POLLIN || settings.Lflag&unix.ICANON == 0 {
			break
		}
		n, err := unix.Read(fd, buf)
		if err != nil {
			break
		}
		if keys = append(keys, buf[:n]...); n == 0 || buf[n-1] != '\n' {
			keys = append(keys, settings.Cc[unix.VEOF])
		}
	}
	return keys
}

func (t *terminal) relayKeys(fd int, keys []byte, interrupt byte) {
	defer close(t.stopped)
	buf := make([]byte, 4096)
	for {
		if _, err := t.master.keys().Write(keys); err != nil || !t.stop.await(fd, unix.POLLIN) {
			return
		}
		n, _ := unix.Read(fd, buf)
		if n <= 0 {
			return
		}
		keys = buf[:n]
		t.interrupted.Store(slices.Contains(keys, interrupt))
	}
}

func (t *terminal) release() bool {
	if t.saved == nil {
		return false
	}
	t.stop.stop()
	_ = t.master.SetWriteDeadline(time.Now())
	<-t.stopped
	_ = t.master.SetWriteDeadline(time.Time{})
	t.stop.close()
	if t.inForeground() {
		_ = unix.IoctlSetTermios(fdOf(t.keyboard), setSettings, t.saved)
	}
	t.saved = nil
	return true
}

// resetScreen leaves the alternate screen without moving the cursor, shows the
// cursor, and turns off colours, mouse and focus reports, bracketed paste and
// extended key codes.
func (t *terminal) resetScreen() {
	_, _ = io.WriteString(t.screen, "\x1b[?1047l\x1b[?25h\x1b[m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[<u")
}
