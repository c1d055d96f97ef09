// Package screen runs a full-screen view in a terminal: keys go in, lines come
// out, and the terminal is left as it was found.
package screen

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

const (
	// The alternate screen, with no cursor, no wrapping at the edge, and pastes marked.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
	leaveScreen = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Model is what a screen shows. It knows nothing of terminals.
type Model interface {
	Resize(width, height int)
	// Press takes a character, Pasted before one, Tick, or a name such as "enter".
	Press(key string)
	// View returns the lines from the top. None may be wider than the screen.
	View() []Line
	Done() bool
}

const (
	// Pasted comes before each key of a paste, which must not act as a command.
	Pasted = "pasted "
	// Tick is pressed for a model whose Terminal has a Period.
	Tick = "tick"
)

// Terminal is where a model is shown.
type Terminal struct {
	In, Out *os.File
	Colour  bool
	// Period is how long to wait for a key before a Tick, if not zero.
	Period time.Duration

	saved *term.State
}

// Run shows m until it is done.
func (t *Terminal) Run(m Model) (err error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGWINCH, unix.SIGCONT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := t.enter(m); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.leave()) }()
	keys, done := make(chan string), make(chan struct{})
	defer func() {
		close(done)
		for range keys { //nolint:revive // the reader must end, or it would take what is typed next
		}
	}()
	go t.readKeys(keys, done)

	for err == nil && !m.Done() {
		if err = t.draw(m.View()); err != nil || m.Done() {
			break
		}
		var tick <-chan time.Time
		if t.Period > 0 {
			tick = time.After(t.Period)
		}
		select {
		case <-tick:
			m.Press(Tick)
		case key, open := <-keys:
			switch {
			case !open:
				m.Press("ctrl-c")
			case key == "ctrl-z":
				err = errors.Join(t.leave(), unix.Kill(0, unix.SIGTSTP), t.awaitContinue(signals, m))
			default:
				m.Press(key)
			}
		case sig := <-signals:
			if sig != unix.SIGWINCH && sig != unix.SIGCONT {
				return fmt.Errorf("the screen was ended by a signal: %v", sig)
			}
			err = t.enter(m)
		}
	}
	return err
}

// awaitContinue takes the screen again after a suspension.
func (t *Terminal) awaitContinue(signals chan os.Signal, m Model) error {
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
func (t *Terminal) enter(m Model) error {
	saved, err := term.MakeRaw(int(t.In.Fd()))
	if err != nil {
		return err
	}
	if width, height, err := term.GetSize(int(t.Out.Fd())); err == nil && width > 0 && height > 0 {
		m.Resize(width, height)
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

func (t *Terminal) draw(screen []Line) error {
	var b strings.Builder
	for i, l := range screen {
		if !t.Colour && l.Style != Reverse {
			l.Style = Plain
		}
		fmt.Fprintf(&b, "\x1b[%dH\x1b[2K\x1b[%sm%s\x1b[0m", i+1, l.Style, l.Text)
	}
	_, err := t.Out.WriteString(b.String())
	return err
}

// awaitKey returns once a read would not block, or false once done is closed.
func (t *Terminal) awaitKey(done <-chan struct{}) bool {
	const glanceMS = 50
	for {
		n, err := sys.AwaitInput(int(t.In.Fd()), glanceMS)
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
	for pending, pasting := "", false; ; {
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
			switch {
			case name == pasteStart || name == pasteEnd:
				pasting = name == pasteStart
				continue
			case pasting && name != "ctrl-c":
				name = Pasted + name
			}
			select {
			case keys <- name:
			case <-done:
				return
			}
		}
	}
}
