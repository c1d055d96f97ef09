package hook

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/term"

	"cordon/internal/fault"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// The limits of a request. docs/hook-commands.md states them.
const (
	maxRequest = 8 << 20
	// Patience is shorter than any harness's own time-out, after which it would
	// run the command.
	Patience = 20 * time.Second
)

// StatusBlock is the one exit status that every harness takes for a refusal.
// Go also ends with it after a panic in any goroutine.
const StatusBlock = 2

// Exchange is one call of the hook.
type Exchange struct {
	Harness     Harness
	In, Out     *os.File
	Err         io.Writer
	Patience    time.Duration // for the request, and the decision on it
	Decide      func(*Request) (Answer, error)
	interrupted chan os.Signal
}

type outcome struct {
	request *Request
	answer  Answer
	err     error
}

// Serve answers one request, and returns the exit status. The process must then
// end, since a read or a decision may still hang.
func (x *Exchange) Serve() int {
	// With SIGPIPE among them, a write to a closed pipe is an error like any other.
	x.interrupted = make(chan os.Signal, 1)
	signal.Notify(x.interrupted, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGPIPE)
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("internal error: %v", cause)
			}
			done <- o
		}()
		if o.request, o.err = x.read(); o.err == nil {
			o.answer, o.err = x.Decide(o.request)
		}
	}()
	var o outcome
	select {
	case o = <-done:
	case s := <-x.interrupted:
		o.err = fmt.Errorf("the hook got the signal %q", s)
	case <-time.After(x.Patience):
		o.err = fault.New("the hook had no whole request, or no decision, after %v", x.Patience).Hint("the caller must close stdin")
	}
	if o.err == nil {
		if o.err = x.write(x.Harness.spell(o.request, o.answer)); o.err == nil {
			return 0
		}
		return Refuse(x.Err, o.err)
	}
	said := x.write(x.Harness.spell(nil, Answer{Deny: reason(o.err)})) == nil
	if status := Refuse(x.Err, o.err); !said || o.request == nil || !x.Harness.dropsStderr {
		return status
	}
	return 0
}

// Refuse gives the reason for a failure, and returns the exit status.
func Refuse(stderr io.Writer, err error) int {
	signal.Ignore(unix.SIGPIPE)
	_, _ = fmt.Fprintln(stderr, reason(err))
	return StatusBlock
}

func reason(err error) string {
	why := "cordon: the command was not run: " + err.Error()
	if hint := fault.HintOf(err); hint != "" {
		why += "\n  " + hint
	}
	return text.EscapeLines(why)
}

func (x *Exchange) read() (*Request, error) {
	var data []byte
	var err error
	if !term.IsTerminal(int(x.In.Fd())) {
		data, err = io.ReadAll(io.LimitReader(x.In, maxRequest+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the request: %w", err)
	case len(data) > maxRequest:
		// A harness may take a failed write for a hook that has no objection.
		_, _ = io.CopyN(io.Discard, x.In, 32*maxRequest)
		return nil, fault.Usage("the request is larger than %s", text.Size(maxRequest))
	}
	return x.Harness.Parse(data)
}

func (x *Exchange) write(answer []byte) error {
	if len(answer) == 0 {
		return nil
	}
	written := make(chan error, 1)
	go func() {
		if _, err := x.Out.Write(answer); err != nil || !wasClosed(x.Out) {
			written <- err
		} else {
			written <- os.ErrClosed
		}
	}()
	var err error
	select {
	case err = <-written:
	case s := <-x.interrupted:
		err = fmt.Errorf("signal %q", s)
	case <-time.After(x.Patience):
		err = os.ErrDeadlineExceeded
	}
	if err != nil {
		return fmt.Errorf("cannot write the answer: %w", err)
	}
	return nil
}

// wasClosed recognises what Go puts in the place of a standard stream that is
// closed as it starts: /dev/null, open for reading and writing.
func wasClosed(f *os.File) bool {
	var st, null unix.Stat_t
	if unix.Fstat(int(f.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFCHR || unix.Stat(os.DevNull, &null) != nil {
		return false
	}
	flags, _ := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	return st.Rdev == null.Rdev && flags&unix.O_ACCMODE == unix.O_RDWR
}
