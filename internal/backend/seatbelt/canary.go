//go:build unix

package seatbelt

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/census"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/wire"
)

// plant makes canaries that the supervisor, which is the same user, has just shown
// to be within reach. The file lies beside the proof.
func plant(state string) (c guest.Canaries, remove func(), err error) {
	var undo []func() error
	remove = func() {
		for _, step := range undo {
			_ = step()
		}
	}
	if err := os.MkdirAll(proofDir(state), 0o700); err != nil {
		return c, remove, err
	}
	file, err := os.CreateTemp(proofDir(state), "canary-")
	if err != nil {
		return c, remove, err
	}
	undo = append(undo, file.Close, func() error { return os.Remove(file.Name()) })
	dir, err := os.MkdirTemp("/tmp", "cordon-canary-") // TMPDIR may be too long for a socket
	if err != nil {
		return c, remove, err
	}
	undo = append(undo, func() error { return os.RemoveAll(dir) })
	c = guest.Canaries{File: file.Name(), Socket: filepath.Join(dir, "socket")}
	for network, address := range map[string]string{"unix": c.Socket, "tcp4": "127.0.0.1:0"} {
		l, err := net.Listen(network, address)
		if err != nil {
			return c, remove, err
		}
		undo = append(undo, l.Close)
		if at, ok := l.Addr().(*net.TCPAddr); ok {
			c.Port = at.Port
		}
		conn, err := net.Dial(network, l.Addr().String())
		if err != nil {
			return c, remove, err
		}
		_ = conn.Close()
	}
	return c, remove, nil
}

// tryCanaries reads the walls back. The guest's word is good, as nothing else has run.
func (g *process) tryCanaries(stream *wire.Unix, said <-chan string) error {
	canaries, remove, err := plant(g.state)
	defer remove()
	if err != nil {
		return fault.New("cannot plant the canaries for the box: %w", err)
	}
	defer time.AfterFunc(patience, g.Kill).Stop()
	_ = wire.NewChannel[guest.Canaries](stream).Send(canaries) // then there is no answer either
	tried, _, err := wire.NewChannel[guest.Attempts](stream).Receive()
	if err != nil {
		g.Kill()
		return fault.New("the guest did not start under sandbox-exec: %q", <-said).
			Hint("this version of macOS may not take cordon's profile; use --backend container")
	}
	var open []string
	for _, a := range []struct {
		errno int
		what  string
	}{
		{tried.Read, "read a file"}, {tried.Write, "write a file"}, {tried.Socket, "connect to a Unix socket"},
		{tried.Port, "connect to a port"}, {tried.Signal, "signal a process"},
	} {
		if errno := unix.Errno(a.errno); !errors.Is(errno, unix.EPERM) && !errors.Is(errno, unix.EACCES) {
			open = append(open, a.what)
		}
	}
	if open != nil {
		return fault.New("Seatbelt did not refuse the guest's attempt to %s outside the box", strings.Join(open, ", nor to ")).
			Hint("use --backend container")
	}
	// A wrong answer here would leave a box's processes running, or kill others.
	if g.member(g.pid) != census.Member || g.member(os.Getpid()) != census.Stranger || g.marked(g.pid, g.walls.mark+"0") != census.Stranger {
		return fault.New("macOS does not say which processes are the box's, so they could not all be ended").Hint("use --backend container")
	}
	g.reaping.Lock()
	defer g.reaping.Unlock()
	g.known = true
	return nil
}

// firstWords delivers the start of what is written to r, once that has been closed.
func firstWords(r *os.File) <-chan string {
	said := make(chan string, 1)
	go func() {
		defer r.Close()
		start, _ := io.ReadAll(io.LimitReader(r, 1000))
		_, _ = io.Copy(io.Discard, r)
		said <- strings.TrimSpace(string(start))
	}()
	return said
}
