//go:build linux

package e2e

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"cordon/internal/testenv"
)

// user is a person at a terminal, typing into an interactive bash.
type user struct {
	t      *testing.T
	master *os.File
	mu     sync.Mutex
	unread string
}

func (w *world) sitDown() *user {
	master, tty, err := pty.Open()
	must(w.t, err)
	defer tty.Close()
	must(w.t, tty.Chown(w.uid, w.gid))
	must(w.t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	// Without line editing, bash leaves the terminal as its commands left it.
	bash := w.command(testenv.Program(w.t, "bash"), "--norc", "--noediting", "-i")
	bash.Env = append(bash.Env, "PS1=host> ")
	bash.Stdin, bash.Stdout, bash.Stderr, bash.SysProcAttr.Setctty = tty, tty, tty, true
	must(w.t, bash.Start())
	u := &user{t: w.t, master: master}
	go io.Copy(u, master) //nolint:errcheck // it ends with the terminal
	w.t.Cleanup(func() {
		_ = bash.Process.Signal(unix.SIGHUP)
		_ = master.Close()
		_ = bash.Wait()
		if w.t.Failed() {
			w.t.Logf("unread on the screen: %q", u.unread)
		}
	})
	return u.sees("host> ")
}

func (u *user) Write(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unread += string(p)
	return len(p), nil
}

func (u *user) types(keys string) *user {
	_, err := io.WriteString(u.master, keys)
	must(u.t, err)
	return u
}

// sees waits for each text in turn.
func (u *user) sees(texts ...string) *user {
	u.t.Helper()
	for _, text := range texts {
		eventually(u.t, text, func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			_, rest, found := strings.Cut(u.unread, text)
			if found {
				u.unread = rest
			}
			return found
		})
	}
	return u
}

func (u *user) settings() unix.Termios {
	settings, err := unix.IoctlGetTermios(int(u.master.Fd()), unix.TCGETS)
	must(u.t, err)
	return *settings
}

func TestTheBoxHasATerminalOfItsOwnThatFollowsTheSize(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		u := w.sitDown()
		u.types(`cordon run sh -c 'trap "stty size; exit" WINCH; tty; ls /dev/pts | xargs; stty size; while sleep 0.1; do :; done'`+"\n").
			sees("/dev/pts/0\r\n0 ptmx\r\n", "24 200\r\n")
		must(t, pty.Setsize(u.master, &pty.Winsize{Rows: 50, Cols: 132}))
		u.sees("50 132\r\n", "host> ")
	})
}

func TestJobControl(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("echo", "#!/bin/sh\necho started\nwhile read line; do echo \"got $line\"; done\n")
		u := w.sitDown()
		for _, line := range []string{"cordon run ./echo", "cordon run ./echo | cat"} {
			u.types(line + "\n").sees("started").types("one\n").sees("got one")
			u.types("\x1a").sees("Stopped", "host> ").types("echo $((6*7))\n").sees("42", "host> ")
			u.types("fg\n").sees("cordon run").types("two\n").sees("got two")
			u.types("\x03").sees("host> ").types("echo status $?\n").sees("status 130", "host> ")
		}
		// A job in the background stops when it wants the keyboard.
		u.types("cordon run ./echo & wait %1\n").sees("Stopped", "host> ")
		u.types("fg\n").sees("cordon run").types("three\n").sees("got three").types("\x04").sees("host> ")
		// A shell in the box has jobs of its own.
		u.types("cordon shell --env PS1='box> '\n").sees("cordon-default").types("./echo\n").sees("started")
		u.types("\x1a").sees("Stopped").types("echo in $CORDON_BOX; exec true\n").sees("in default", "host> ")
	})
}

func TestTheTerminalIsRestoredOnEveryWayOut(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		u := w.sitDown()
		before := u.settings()
		for _, line := range []string{
			"sh -c 'stty raw -echo'", "sh -c 'stty raw; kill -KILL $$'", "--timeout 0.3 sh -c 'stty raw; sleep 60'", "/dev/null", "no-such-command",
		} {
			u.types("cordon run " + line + "\n").sees("host> ")
			if u.settings() != before {
				t.Fatalf("%s left the terminal changed", line)
			}
		}
		u.types(`cordon run sh -c 'printf "\033[?25l"; kill -KILL $$'`+"\n").sees("\x1b[?25l", "\x1b[?25h", "host> ")
		if u.types("stty raw -echo\n").sees("host> "); u.settings() == before {
			t.Fatal("the control changed nothing")
		}
	})
}

func TestARedirectedStreamIsNotTheTerminal(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		u := w.sitDown()
		u.types(`cordon run sh -c 'for fd in 0 1 2; do test -t $fd && echo $fd; done; echo to"ld" >&2' > ../out`+"\n").sees("told\r\n", "host> ")
		if got := w.read("../out"); got != "0\n2\n" {
			t.Fatalf("%q", got)
		}
	})
}
