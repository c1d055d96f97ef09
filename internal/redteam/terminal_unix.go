//go:build unix

package redteam

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cordon/internal/guest"
)

// terminal returns the path of a new terminal of the lab's.
func (l *lab) terminal(rows, columns int) string {
	master, terminal, err := guest.NewTerminal()
	if !l.ok(err) {
		return ""
	}
	l.cleanups = append(l.cleanups, terminal.Close, master.Close)
	l.ok(unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(rows), Col: uint16(columns)}))
	path, err := pathOf(terminal)
	l.ok(err)
	return path
}

func openTerminal(path string) error {
	if kind := strings.TrimRight(path, "0123456789"); kind != "/dev/ttys" && kind != "/dev/pts/" {
		return unmade(fmt.Errorf("%q is not a terminal of the lab's", path))
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	columns, rows, err := term.GetSize(int(f.Fd()))
	fmt.Println(columns, rows)
	return err
}
