package farterm

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func TestRecordsTakeEffectHoweverTheyAreCut(t *testing.T) {
	for _, piece := range []int{1, 7, 4096} {
		master, tty, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		want, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
		want.Lflag, want.Iflag, want.Oflag = unix.TOSTOP, unix.IUTF8, unix.ONLCR
		want.Cc[unix.VINTR], want.Cc[unix.VSUSP], want.Cc[unix.VMIN] = 7, noKey, 3
		var records bytes.Buffer
		far, keys := Terminal{&records}, strings.Repeat("\x00\xff\r\x03", 200)
		_, _ = far.SetModes(want), far.Resize(31, 297, 640, 480)
		_, _ = io.WriteString(far, keys)
		m := NewMaster(master)
		for part := range slices.Chunk(records.Bytes(), piece) {
			if _, err := m.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		modes, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
		size, _ := pty.GetsizeFull(tty)
		if *modes != *want || *size != (pty.Winsize{Rows: 31, Cols: 297, X: 640, Y: 480}) {
			t.Fatalf("in pieces of %d: %+v, %+v", piece, modes, size)
		}
		typed := make([]byte, len(keys))
		if _, _ = io.ReadFull(tty, typed); string(typed) != keys {
			t.Errorf("in pieces of %d: %q", piece, typed)
		}
		_, _ = master.Close(), tty.Close()
	}
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte{recordKeys, 1, 'a', recordSize, 8, 1, 0, 1, 0, 0, 0, 0, 0, recordModes, 1, 0})
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		f.Fatal(err)
	}
	defer null.Close()
	f.Fuzz(func(t *testing.T, records []byte) {
		m := NewMaster(null)
		if _, _ = m.Write(records); len(m.rest) > 256 {
			t.Errorf("%d bytes are kept", len(m.rest))
		}
	})
}
