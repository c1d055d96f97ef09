package review

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cordon/internal/change"
)

const (
	// The alternate screen, with no cursor and no wrapping at the edge.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Terminal is where a review takes place.
type Terminal struct {
	In, Out *os.File
	Colour  bool

	saved *term.State
}

// Run shows set, which must have changes, and returns what the reviewer has
// accepted and confirmed. That is nil if they left.
func (t *Terminal) Run(set *change.Set, title string) (_ change.Selection, err error) {
	m := newModel(set, title)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := t.enter(m); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.leave()) }()
	keys, done := make(chan string), make(chan struct{})
	defer func() {
		close(done)
		for range keys { //nolint:revive // the reader must end, or it would take what is typed next
		}
	}()
	go t.readKeys(keys, done)

	for err == nil && m.mode != finished {
		if err = t.draw(m.view()); err != nil || m.mode == finished {
			break
		}
		select {
		case key, open := <-keys:
			switch {
			case !open:
				m.press("ctrl-c")
			case key == "ctrl-z":
				err = errors.Join(t.leave(), syscall.Kill(0, syscall.SIGTSTP), t.awaitContinue(signals, m))
			default:
				m.press(key)
			}
		case sig := <-signals:
			if sig != syscall.SIGWINCH && sig != syscall.SIGCONT {
				return nil, fmt.Errorf("the review was ended by a signal: %v", sig)
			}
			err = t.enter(m)
		}
	}
	if err = errors.Join(err, m.err); err != nil {
		return nil, err
	}
	return m.selection, nil
}

// awaitContinue takes the screen again after a suspension.
func (t *Terminal) awaitContinue(signals chan os.Signal, m *model) error {
	// The stop takes a moment to reach every thread, and never comes at all if
	// no shell could continue us.
	select {
	case sig := <-signals:
		signals <- sig
	case <-time.After(100 * time.Millisecond):
	}
	return t.enter(m)
}

// enter takes the terminal, or takes it again, and fits m to it.
func (t *Terminal) enter(m *model) error {
	saved, err := term.MakeRaw(int(t.In.Fd()))
	if err != nil {
		return err
	}
	if width, height, err := term.GetSize(int(t.Out.Fd())); err == nil && width > 0 && height > 0 {
		m.resize(width, height)
	}
	if t.saved != nil {
		return nil
	}
	t.saved = saved
	_, err = t.Out.WriteString(enterScreen)
	return err
}

func (t *Terminal) leave() error {
	saved := t.saved
	if t.saved = nil; saved == nil {
		return nil
	}
	_, err := t.Out.WriteString(leaveScreen)
	return errors.Join(err, term.Restore(int(t.In.Fd()), saved))
}

func (t *Terminal) draw(screen []line) error {
	var b strings.Builder
	for i, l := range screen {
		if !t.Colour && l.style != reverse {
			l.style = plain
		}
		fmt.Fprintf(&b, "\x1b[%dH\x1b[2K\x1b[%sm%s\x1b[0m", i+1, l.style, l.text)
	}
	_, err := t.Out.WriteString(b.String())
	return err
}

// awaitKey returns once a read would not block, or false once done is closed.
func (t *Terminal) awaitKey(done <-chan struct{}) bool {
	const glanceMS = 50
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(t.In.Fd()), Events: unix.POLLIN}}, glanceMS)
		select {
		case <-done:
			return false
		default:
		}
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return true
		}
	}
}

func (t *Terminal) readKeys(keys chan<- string, done <-chan struct{}) {
	defer close(keys)
	buf := make([]byte, 256)
	for pending := ""; ; {
		if !t.awaitKey(done) {
			return
		}
		n, err := t.In.Read(buf)
		if err != nil {
			return
		}
		var names []string
		names, pending = parseKeys(pending + string(buf[:n]))
		for _, name := range names {
			select {
			case keys <- name:
			case <-done:
				return
			}
		}
	}
}
