package keeper

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/fault"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

func init() { testenv.Seed(100) }

// echo answers each message with itself.
type echo struct{ down chan struct{} }

func (e echo) Down() bool {
	close(e.down)
	return false
}

func (echo) Yield(func()) {}

func (e echo) Talk(c *Conn) {
	for m, files, err := c.Receive(); err == nil; m, files, err = c.Receive() {
		_ = c.Send(m, files...)
		wire.CloseAll(files)
	}
}

func listen(t *testing.T) (string, *Listener) {
	dir := t.TempDir()
	l, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return dir, l
}

func dial(t *testing.T, dir string) *Client {
	c, err := Dial(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAnyBytesArriveAsTheyWere(t *testing.T) {
	dir, l := listen(t)
	go l.Serve(echo{})
	c := dial(t, dir)
	if err := c.Begin(Message{Describe: &struct{}{}}); err != nil {
		t.Fatal(err)
	}
	if m, _, err := c.Receive(); err != nil || m.Describe == nil {
		t.Fatalf("got %+v, %v", m, err)
	}
	rapid.Check(t, func(t *rapid.T) {
		// Some are more than the socket's buffer holds.
		arg := strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "arg")), rapid.IntRange(1, 1<<15).Draw(t, "times"))
		sent := Message{Join: &Join{Argv: []string{arg}, Dir: "\xff"}}
		if err := c.Send(sent, os.Stdin); err != nil {
			t.Fatal(err)
		}
		got, files, err := c.Receive()
		if wire.CloseAll(files); err != nil || len(files) != 1 || !reflect.DeepEqual(got, sent) {
			t.Fatalf("%d files, %v", len(files), err)
		}
	})
}

func TestAKeeperOfAnotherVersionIsNamed(t *testing.T) {
	dir, l := listen(t)
	go func() {
		if socket, err := l.listener.Accept(); err == nil {
			_, _ = socket.Write([]byte("cordont\x63"))
			_ = socket.Close()
		}
	}()
	err := dial(t, dir).Begin(Message{Describe: &struct{}{}})
	if err == nil || !strings.Contains(err.Error(), "another version of cordon (protocol 99") || !strings.Contains(fault.HintOf(err), "cordon down -b "+filepath.Base(dir)) {
		t.Fatal(err)
	}
}

func TestAClientOfAnotherVersionMayOnlyEndTheBox(t *testing.T) {
	dir, l := listen(t)
	h := echo{make(chan struct{})}
	go l.Serve(h)
	for _, greeting := range []string{"cordont", "cordond"} {
		c := dial(t, dir)
		if _, err := c.Write([]byte(greeting + "\x63")); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(c.UnixConn); err != nil || string(got) != greeting+string(rune(Version)) {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	<-h.down
}

func TestAKeeperThatHasGoneIsAbsent(t *testing.T) {
	dir, l := listen(t)
	queued := dial(t, dir)
	l.listener.SetUnlinkOnClose(false) // as a kill leaves it
	_ = l.listener.Close()
	if err := queued.Begin(Message{Describe: &struct{}{}}); !errors.Is(err, ErrAbsent) {
		t.Errorf("in the queue: %v", err)
	}
	for _, dir := range []string{dir, t.TempDir(), dir + "/missing"} {
		if _, err := Dial(dir); !errors.Is(err, ErrAbsent) {
			t.Errorf("%s: %v", dir, err)
		}
	}
	next, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	next.Close()
}

type buffer struct{ bytes.Buffer }

func (b *buffer) Received() []*os.File { return nil }

func (b *buffer) Send(p []byte, _ []*os.File) error {
	_, err := b.Write(p)
	return err
}

func FuzzMessage(f *testing.F) {
	var seed buffer
	_ = wire.NewChannel[Message](&seed).Send(Message{Join: &Join{Argv: []string{"true"}}, Failed: &Ending{Error: Pack(net.ErrClosed)}})
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _, err := wire.NewChannel[Message](&buffer{*bytes.NewBuffer(data)}).Receive()
		if err != nil {
			return
		}
		loop := wire.NewChannel[Message](new(buffer))
		if err := loop.Send(m); err != nil {
			t.Fatal(err)
		}
		if again, _, err := loop.Receive(); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v became %+v, %v", m, again, err)
		}
	})
}
