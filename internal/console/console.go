// Package console connects a command in a box to the supervisor's standard
// streams.
//
// The box never gets one of the host's own descriptors. With one it could
// inject keystrokes, change a redirected file's mode, or reopen a pipe in the
// other direction. It gets a terminal of its own for each stream that is a
// terminal, and a new pipe for each that is not.
package console

import (
	"io"
	"os"

	"golang.org/x/term"

	tail "cordon/internal/output"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// Streams are where a command's input comes from and its output goes.
type Streams struct {
	In       io.Reader // nil for none
	Out, Err io.Writer
	// Capture, if set, sees all that is passed on.
	Capture *tail.Capture
}

// OnTerminal reports whether any of the streams is a terminal.
func (s Streams) OnTerminal() bool {
	return asTerminal(s.In) != nil || asTerminal(s.Out) != nil || asTerminal(s.Err) != nil
}

// Console relays one command's streams.
type Console struct {
	// OnTerminal and Pipes are the box's ends, for wire.Spawn.
	OnTerminal [3]bool
	Pipes      []*os.File
	// Unfinished is set by Close: our ends of the streams that something in the
	// box still holds. They are the caller's to close.
	Unfinished []*os.File

	terminal *terminal
	input    *input
	outputs  []*output
}

// Open prepares the relays. It calls newTerminal if the box needs one.
func Open(s Streams, newTerminal func() (*os.File, error)) (*Console, error) {
	c := &Console{}
	ttys := [3]*os.File{asTerminal(s.In), asTerminal(s.Out), asTerminal(s.Err)}
	if ttys[1] != nil && ttys[2] != nil && !sameFile(s.Out, s.Err) {
		ttys[2] = nil // the box has one terminal, and these are two
	}
	c.OnTerminal = [3]bool{ttys[0] != nil, ttys[1] != nil, ttys[2] != nil}
	if c.OnTerminal != [3]bool{} {
		master, err := newTerminal()
		if err != nil {
			return nil, err
		}
		if c.terminal, err = openTerminal(master, ttys); err != nil {
			return nil, err
		}
		c.outputs = append(c.outputs, newOutput(master, s.Capture.Tee(tail.Terminal, c.terminal.screen)))
	}
	if err := c.openPipes(s); err != nil {
		_ = c.Close(false, nil)
		return nil, err
	}
	return c, nil
}

func (c *Console) openPipes(s Streams) (err error) {
	if !c.OnTerminal[0] {
		if c.input, err = newInput(s.In); err != nil {
			return err
		}
		c.Pipes = append(c.Pipes, c.input.boxEnd)
	}
	for i, w := range []io.Writer{s.Out, s.Err} {
		switch {
		case c.OnTerminal[i+1]:
		case i == 1 && sameFile(s.Out, s.Err):
			// One pipe for both keeps their lines in order.
			c.Pipes = append(c.Pipes, c.Pipes[len(c.Pipes)-1])
		default:
			r, boxEnd, err := os.Pipe()
			if err != nil {
				return err
			}
			c.Pipes = append(c.Pipes, boxEnd)
			c.outputs = append(c.outputs, newOutput(r, s.Capture.Tee([...]tail.Stream{tail.Stdout, tail.Stderr}[i], w)))
		}
	}
	return nil
}

// Interactive reports whether the command should have the terminal from the
// start. Otherwise, as in a pipeline or a background job, the keyboard is left
// to others until the command asks for it.
func (c *Console) Interactive() bool {
	return c.OnTerminal[0] && c.OnTerminal[1] && c.terminal.inForeground()
}

// HasTerminal reports whether any stream is a terminal.
func (c *Console) HasTerminal() bool { return c.terminal != nil }

// Started says that the command has its ends of the pipes, and may have input.
func (c *Console) Started() {
	outputs := c.Pipes
	if c.input != nil {
		outputs = outputs[1:]
		go c.input.relay()
	}
	wire.CloseAll(outputs)
}

// Take starts passing keystrokes to the box. It fails while the supervisor is
// a background job.
func (c *Console) Take() bool { return c.terminal != nil && c.terminal.take() }

// Release gives the terminal back as it was, and reports whether it was taken.
func (c *Console) Release() bool { return c.terminal != nil && c.terminal.release() }

// ShareInterrupt is for a command that SIGINT has ended. If that was Ctrl-C,
// only the box has heard it, so it goes to the rest of the user's job too: the
// other commands of a pipeline, or the script that started cordon.
func (c *Console) ShareInterrupt() {
	if c.terminal != nil && c.terminal.interrupted.Load() {
		_ = unix.Kill(0, unix.SIGINT)
	}
}

// Resize gives the box's terminal the size of the real one.
func (c *Console) Resize() {
	if c.terminal != nil {
		c.terminal.resize()
	}
}

// Close passes on the last output, unless giveUp is closed first, and restores
// the terminal. The command must have ended. With cutShort, it also undoes the screen modes that a
// killed program had no chance to. The error is a failure to write output.
func (c *Console) Close(cutShort bool, giveUp <-chan struct{}) (err error) {
	if c.input != nil {
		c.input.close()
	}
	wire.CloseAll(c.Pipes)
	for _, o := range c.outputs {
		unfinished, failed := o.drain(giveUp)
		if unfinished != nil {
			c.Unfinished = append(c.Unfinished, unfinished)
		}
		if failed != nil {
			err = failed
		}
	}
	if c.Release() && cutShort {
		c.terminal.resetScreen()
	}
	return err
}

func asTerminal(stream any) *os.File {
	if f, ok := stream.(*os.File); ok && term.IsTerminal(fdOf(f)) {
		return f
	}
	return nil
}

// fdOf is File.Fd without its change to blocking mode, which other processes
// that share the file would feel too.
func fdOf(f *os.File) int {
	fd := -1
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(n uintptr) { fd = int(n) })
	}
	return fd
}

func sameFile(a, b io.Writer) bool {
	var infos []os.FileInfo
	for _, w := range []io.Writer{a, b} {
		if f, ok := w.(*os.File); ok {
			if info, err := f.Stat(); err == nil {
				infos = append(infos, info)
			}
		}
	}
	return len(infos) == 2 && os.SameFile(infos[0], infos[1])
}
