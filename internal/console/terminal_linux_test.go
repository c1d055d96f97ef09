package console

import (
	"io"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func TestAnEndOfFileTypedAsTheTerminalGoesRawIsKept(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	master, tty, err := pty.Open()
	check(err)
	defer master.Close()
	defer tty.Close()
	fd := fdOf(tty)
	settings, err := unix.IoctlGetTermios(fd, getSettings)
	check(err)
	// The echo of the last key says that the kernel has taken them all.
	press := func(keys string) {
		_, err := io.WriteString(master, keys)
		for echo := []byte{0}; err == nil && echo[0] != keys[len(keys)-1]; {
			_, err = master.Read(echo)
		}
		check(err)
	}

	press("\x04a\n")
	got := typedAhead(fd, settings)
	press("\x04b")
	settings.Lflag &^= unix.ICANON
	check(unix.IoctlSetTermios(fd, setSettings, settings))
	late := make([]byte, 2)
	_, err = io.ReadFull(tty, late)
	check(err)
	if got = append(got, late...); string(got) != "\x04a\n\x04b" {
		t.Errorf("the box would get %q", got)
	}
}
