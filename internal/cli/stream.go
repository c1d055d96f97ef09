package cli

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"cordon/internal/fault"
	"cordon/internal/sys"
)

// stream is stdout or stderr. It keeps its first failure, so that no command
// whose output was lost ends as a success, and it makes way for the status line.
type stream struct {
	f      *os.File
	status *statusLine
	failed atomic.Pointer[error]
}

// streamsOn returns stdout and stderr, which share a status line.
func streamsOn(stdout, stderr *os.File) (out, errs *stream) {
	status := &statusLine{on: stderr}
	return &stream{f: stdout, status: status}, &stream{f: stderr, status: status}
}

func (s *stream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	defer s.status.makeWay(p[len(p)-1] == '\n')()
	n, err := s.f.Write(p)
	if err != nil {
		s.failed.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (s *stream) WriteString(text string) (int, error) { return s.Write([]byte(text)) }

func (s *stream) Fd() uintptr { return s.f.Fd() }

// file hands the stream to another writer, such as a box or a pager. Nothing
// would make way for what that writes, so a status that counts the time ends.
func (s *stream) file() *os.File {
	s.status.end()
	return s.f
}

// err returns the first failure of a write.
func (s *stream) err() error {
	if failed := s.failed.Load(); failed != nil {
		return *failed
	}
	return nil
}

// check is err for a command that waits for more to print. It also fails once
// the reader of a pipe has gone.
func (s *stream) check() error {
	if info, err := s.f.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 && runtime.GOOS == "linux" && sys.HungUp(int(s.Fd())) {
		s.failed.CompareAndSwap(nil, new(error(syscall.EPIPE)))
	}
	return s.err()
}

// lostOutput is the error for a stdout that could not be written.
func lostOutput(cause error) error {
	if onPath, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = onPath.Err
	}
	return fault.New("cannot write the output: %w", cause).Hint("send it elsewhere; whatever the command had done by then stands")
}

// without takes one cause out of an error, which may join several.
func without(err, cause error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only a join at the top can be taken apart
		var rest []error
		for _, part := range joined.Unwrap() {
			rest = append(rest, without(part, cause))
		}
		return errors.Join(rest...)
	}
	if errors.Is(err, cause) {
		return nil
	}
	return err
}

func isTerminal(f interface{ Fd() uintptr }) bool { return term.IsTerminal(int(f.Fd())) }

// dumbTerminal reports whether the terminal would print an escape sequence as it is.
func dumbTerminal() bool { return os.Getenv("TERM") == "dumb" }

// inColour reports whether what goes to s may have colour, as no-color.org has it.
func (s *stream) inColour() bool {
	return isTerminal(s) && os.Getenv("NO_COLOR") == "" && !dumbTerminal()
}
