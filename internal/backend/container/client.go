package container

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"cordon/internal/backend/hosttool"
)

// client is the engine's `run`, whose standard streams are the container's.
//
// It has no parent-death signal. When the supervisor dies, the steward reads the end
// of its input and exits, and the engine removes the container as it always does.
type client struct {
	in, out   *os.File
	cmd       *exec.Cmd
	complaint tail
	ended     chan struct{}
	err       error // set before ended is closed
}

func (e engine) start(args []string) (*client, error) {
	c := &client{cmd: e.Command(context.Background(), args...), ended: make(chan struct{})}
	c.cmd.Stderr = &c.complaint
	var err error
	if c.in, c.out, err = hosttool.StartPiped(c.cmd); err != nil {
		return nil, err
	}
	go func() {
		defer close(c.ended)
		c.err = c.cmd.Wait()
	}()
	return c, nil
}

func (c *client) Read(p []byte) (int, error)  { return c.out.Read(p) }
func (c *client) Write(p []byte) (int, error) { return c.in.Write(p) }

// Close ends the container's input. Its output is drained and stays open, or the
// client would die of a broken pipe before it has removed the container.
func (c *client) Close() error {
	go io.Copy(io.Discard, c.out) //nolint:errcheck // nobody wants it
	return c.in.Close()
}

// exchange fails with what the engine said.
func (c *client) exchange(q question, r *report) error {
	go send(c.in, q) //nolint:errcheck // then there is no report either
	timer := time.AfterFunc(patience, func() { _ = c.out.Close() })
	err := receive(c.out, r)
	if !timer.Stop() {
		return errors.New("the container has not started within " + patience.String())
	}
	if err != nil {
		c.finish()
		return errors.New(c.complaint.or(err))
	}
	return nil
}

// finish ends the client, and reports whether it saw the container out in order.
func (c *client) finish() bool {
	const grace = 20 * time.Second
	_ = c.Close()
	defer time.AfterFunc(grace, func() { _ = c.cmd.Process.Kill() }).Stop()
	<-c.ended
	_ = c.out.Close()
	return c.err == nil
}
