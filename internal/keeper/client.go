package keeper

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// ErrAbsent says that a box has no keeper, or had one that was on its way out.
var ErrAbsent = errors.New("the box is not live")

// Client is a connection to a keeper.
type Client struct {
	*Conn
	// PID is the keeper's, or 0 if it is in another namespace.
	PID int
	box string
}

// Dial connects to the keeper of the box in dir.
func Dial(dir string) (*Client, error) {
	fd, err := openDir(dir)
	if err != nil {
		return nil, ErrAbsent // if it should be there, whoever makes the box finds out
	}
	defer unix.Close(fd)
	if unix.Faccessat(fd, socketName, unix.F_OK, 0) != nil {
		return nil, ErrAbsent
	}
	socket, err := net.DialUnix("unix", nil, socketIn(fd))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EAGAIN) {
		return nil, ErrAbsent
	} else if err != nil {
		return nil, err
	}
	c := &Client{Conn: newConn(socket), box: filepath.Base(dir)}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := sys.PeerOf(int(fd)); err == nil {
				c.PID = peer.PID
			}
		})
	}
	return c, nil
}

// Suspended reports whether the keeper is stopped, and so would not answer.
func (c *Client) Suspended() bool { return sys.Stopped(c.PID) }

// Begin sends the first message, without waiting to hear the keeper's version.
func (c *Client) Begin(m Message) error {
	sendErr := c.greet(opTalk) // a keeper that refuses does not read, and still answers
	if sendErr == nil {
		sendErr = c.Send(m)
	}
	switch version, err := c.welcome(); {
	case err != nil:
		return err
	case version != Version:
		return fault.New("the box was brought up by another version of cordon (protocol %d; this one speaks %d)", version, Version).
			Hint("end it with `cordon down -b %s`; its pending work stays", c.box)
	case errors.Is(sendErr, unix.EPIPE):
		return ErrAbsent
	}
	return sendErr
}

func (c *Client) welcome() (version byte, err error) {
	op, version, err := c.greeting()
	switch {
	case err != nil:
		return 0, ErrAbsent
	case op == opRefused:
		return 0, fault.New("a live box answers only the user who started it, from outside any box or container").
			Hint("use a terminal beside the one that it was started in")
	}
	return version, nil
}

// Yield ends the box if it is warm and idle, and reports whether it has. A keeper
// that does not know the request hangs up, which reads as no.
func (c *Client) Yield() bool {
	if c.Suspended() || c.greet(opYield) != nil {
		return false
	}
	if _, err := c.welcome(); err != nil {
		return false
	}
	ended, _ := io.Copy(io.Discard, c.UnixConn)
	return ended > 0
}

// Down ends the box, and returns when its keeper has gone, or gone on to other work.
func (c *Client) Down() error {
	process, pidErr := sys.WatchExit(c.PID)
	if pidErr == nil {
		defer process.Close()
	}
	_ = c.greet(opDown)
	if c.Suspended() {
		_ = unix.Kill(c.PID, unix.SIGCONT)
	}
	if _, err := c.welcome(); err != nil {
		return err
	}
	if stays, _ := io.Copy(io.Discard, c.UnixConn); stays > 0 {
		return nil
	}
	// It has let go of the box, but a run's cordon may be stuck on its last words.
	for deadline := time.Now().Add(10 * time.Second); pidErr == nil && time.Now().Before(deadline); {
		if process.Wait(100 * time.Millisecond) {
			break
		}
	}
	return nil
}
