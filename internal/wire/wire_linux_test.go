package wire

import (
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func encoding(m Message) []byte { return slices.Concat(encode(nil, reflect.ValueOf(m))...) }

func TestAnyMessageSurvivesEncoding(t *testing.T) {
	bytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		m := Message{Spawn: &Spawn{
			Path: bytes.Draw(t, "path"), Argv: rapid.SliceOfN(bytes, 1, 9).Draw(t, "argv"),
			OnTerminal: [3]bool{1: rapid.Bool().Draw(t, "tty")}, DeadlineMS: rapid.Int64().Draw(t, "deadline"),
		}, Setup: &Setup{Mounts: []Mount{{Kind: Text, Replace: []File{{Data: bytes.Draw(t, "data")}}}}}}
		encoded := encoding(m)
		if got, err := decodeMessage[Message](encoded); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if _, err := decodeMessage[Message](encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a message that was cut short decoded")
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(encoding(Message{Failed: &Failed{Cause: "x", Overlays: []string{"/a"}}}))
	f.Add(encoding(Message{Setup: &Setup{Mounts: []Mount{{Data: []byte("text")}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeMessage[Message](data)
		if err != nil {
			return
		}
		if again, err := decodeMessage[Message](encoding(m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func pair(t *testing.T) (near, far *Unix) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return NewUnix(fds[0]), NewUnix(fds[1])
}

func TestLargeContentsArriveWholeAndApart(t *testing.T) {
	near, far := pair(t)
	setup := new(Setup)
	for i, size := range []int{copyUpTo + 1, 1, maxItems + 1, copyUpTo} {
		setup.Mounts = append(setup.Mounts, Mount{Data: slices.Repeat([]byte{byte(i)}, size)})
	}
	sent := make(chan error)
	go func() { sent <- NewConn(near).Send(Message{Setup: setup}, os.Stdin) }()
	m, files, err := NewConn(far).Receive()
	defer CloseAll(files)
	if err := errors.Join(err, <-sent); err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	_ = append(m.Setup.Mounts[0].Data, make([]byte, 100)...) // which must not reach the next
	if !reflect.DeepEqual(m.Setup, setup) {
		t.Fatal("the message has changed on its way")
	}
}

func TestFilesStayWithTheirMessage(t *testing.T) {
	near, far := pair(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	big := strings.Repeat("x", 1<<20)
	go func() {
		sender := NewConn(near)
		_ = errors.Join(sender.Send(Message{Found: &Found{Path: big}}), sender.Send(Message{Terminal: &Terminal{}}, w), w.Close(), unix.Shutdown(near.fd, unix.SHUT_WR))
	}()
	conn := NewConn(far)
	if m, files, err := conn.Receive(); err != nil || m.Found.Path != big || len(files) != 0 {
		t.Fatal(len(files), err)
	}
	_, files, err := conn.Receive()
	if err != nil || len(files) != 1 {
		t.Fatal(len(files), err)
	}
	_, _ = files[0].WriteString("through")
	CloseAll(files)
	if got, _ := io.ReadAll(r); string(got) != "through" {
		t.Fatalf("%q", got)
	}
	if _, _, err := conn.Receive(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

func TestAHostileFrameIsRefused(t *testing.T) {
	empty := encoding(Message{})
	for name, frame := range map[string][]byte{
		"huge":         {0xff, 0xff, 0xff, 0xff, 0},
		"missing file": append([]byte{byte(len(empty)), 0, 0, 0, 1}, empty...),
	} {
		near, far := pair(t)
		if err := near.Send(frame, nil); err != nil {
			t.Fatal(err)
		}
		if _, _, err := NewConn(far).Receive(); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
