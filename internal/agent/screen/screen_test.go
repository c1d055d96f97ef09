package screen

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
	"pgregory.net/rapid"

	"cordon/internal/agent"
	"cordon/internal/testenv"
	"cordon/internal/text"
)

func init() { testenv.Seed(60) }

func TestNoLineOfTheModelsCanPassForCordons(t *testing.T) {
	piece := rapid.StringOf(rapid.RuneFrom([]rune("a \n\r\x1b\b\u009b\u202e\u2028")))
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		p := &Printer{To: &out, Live: true}
		for _, s := range rapid.SliceOf(piece).Draw(t, "pieces") {
			p.Watch(agent.Event{Text: s})
		}
		for line := range strings.Lines(out.String()) {
			if !strings.HasPrefix(line, "│ ") || text.EscapeLines(line) != line {
				t.Fatalf("%q", line)
			}
		}
	})
}

func TestEditor(t *testing.T) {
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer tty.Close()
	// So that keys which come before Read does are not cooked.
	if _, err := term.MakeRaw(int(tty.Fd())); err != nil {
		t.Fatal(err)
	}
	go io.Copy(io.Discard, master) //nolint:errcheck // it ends with the terminal
	e, long := &Editor{In: tty, Out: tty}, strings.Repeat("x", 4100)
	for _, c := range []struct {
		keys, want string
		err        error
	}{
		{"one\r", "one", nil},
		{"\x1b[A more\r", "one more", nil},
		{"a\\\rb\r", "a\nb", nil},
		{"see " + pasteStart + "a\\\r\nb" + pasteEnd + "!\r", "see a\\\nb!", nil},
		{pasteStart + long + pasteEnd + "\r", long, nil},
		{long + "\r", "", ErrLineTooLong},
		{"oops\x03", "", ErrCancelled},
		{"\x04", "", io.EOF},
	} {
		go io.WriteString(master, c.keys) //nolint:errcheck // Read would show it
		if got, err := e.Read(context.Background()); got != c.want || !errors.Is(err, c.err) {
			t.Fatalf("%.40q gave %.40q, %v", c.keys, got, err)
		}
	}
}
