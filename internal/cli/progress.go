package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// statusLine is a last line on the terminal, which is drawn over and leaves no
// trace. It needs no escape sequence.
type statusLine struct {
	on *os.File

	mu      sync.Mutex
	width   int  // of what is shown
	writers int  // that are under way
	midLine bool // the cursor stands after a prompt, or some other open line
	timer   *time.Timer
}

// show replaces the line, and with "" removes it. Its caller holds the lock.
func (l *statusLine) show(line string) {
	if l.width > 0 {
		fmt.Fprintf(l.on, "\r%*s\r", l.width, "")
		l.width = 0
	}
	if line != "" && l.writers == 0 && !l.midLine && inForeground(l.on) {
		l.width, _ = fmt.Fprint(l.on, line) // what is not shown needs no removing
	}
}

func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return isTerminal(terminal) && (err != nil || group == unix.Getpgrp())
}

func (l *statusLine) set(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.show(line)
}

// makeWay removes the line until a write is done.
func (l *statusLine) makeWay(endsLine bool) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.show("")
	l.writers++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.writers, l.midLine = l.writers-1, !endsLine
	}
}

// count shows what is going on and for how long, from the first second until end.
func (l *statusLine) count(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	var timer *time.Timer
	timer = time.AfterFunc(time.Second, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer != timer { // it has ended, and another may have begun
			return
		}
		if !sys.EchoOff(int(l.on.Fd())) {
			l.show(fmt.Sprintf("cordon: %s (%v)", what, time.Since(began).Truncate(time.Second)))
		}
		timer.Reset(time.Second)
	})
	l.timer = timer
}

func (l *statusLine) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = nil
	l.show("")
}

// showWaiting keeps a command that can be slow and silent from looking hung. It
// stays off a terminal that the reader of a pipe, or a signing program, may want.
func (a *app) showWaiting(cmd *cobra.Command) {
	if what := slowWork(cmd); what != "" && !cmd.Flags().Changed("sign") {
		a.waiting(what) // Main ends it
	}
}

// waiting is showWaiting for one step of a run.
func (a *app) waiting(what string) (done func()) {
	if isTerminal(a.stdout) && isTerminal(a.stderr) {
		a.stderr.status.count(what)
	}
	return a.stderr.status.end
}

func slowWork(cmd *cobra.Command) string {
	switch strings.TrimPrefix(cmd.CommandPath(), "cordon ") {
	case "status", "diff", "review", "open", "ls", "work status":
		return "reading the changes"
	case "apply":
		return "applying"
	case "discard":
		return "discarding"
	case "undo":
		return "taking it back"
	case "fetch":
		return "fetching"
	case "down":
		return "ending the box"
	case "rm", "gc", "volume rm":
		return "removing"
	case "volume ls":
		return "measuring"
	case "check", "verify":
		return "checking"
	case "export", "audit export":
		return "exporting"
	case "doctor":
		return "trying each layer"
	case "redteam":
		return "trying each probe"
	}
	return ""
}

// progress returns a function that shows how a copy is going, once it has
// proved slow. The total is not known, so the bar only sweeps.
func (a *app) progress() func(files int, bytes int64) {
	const quietFor, redrawEvery, width = 500 * time.Millisecond, 100 * time.Millisecond, 12
	var next time.Time
	frame := 0
	return func(files int, bytes int64) {
		switch now := time.Now(); {
		case files == 0:
			a.stderr.status.set("")
			next, frame = time.Time{}, 0
		case next.IsZero():
			next = now.Add(quietFor)
		case now.After(next):
			bar := strings.Repeat(" ", frame%width) + "==="
			a.stderr.status.set(fmt.Sprintf("cordon: copying [%-*s] %s, %s", width+2, bar, text.Count(files, "file"), text.Size(bytes)))
			next, frame = now.Add(redrawEvery), frame+1
		}
	}
}
