// Package inside is the channel from a box's own programs to its supervisor.
//
// The guest listens on an abstract Unix socket in the box's network namespace,
// and hands it over. It has no file that a program could replace. Whoever calls
// is the box, so no op may widen anything.
//
// A connection carries one request and one reply, each a line of JSON:
//
//	{"version": 1, "op": "drop", "args": ["network", "example.com"]}
//	{"version": 1, "text": TEXT}
//	{"version": 1, "error": TEXT, "hint": TEXT, "usage": true}
//
// A reply without an error means that it is done. An unknown op is refused, so
// ops can be added within a version.
package inside

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"cordon/internal/fault"
)

// Address is where the channel is, in a box.
const Address = "@cordon/supervisor"

// The limits of one request.
const (
	MaxBytes = 128 << 10 // of all its arguments together
	MaxArgs  = 4096
)

const (
	version = 1
	// maxLine fits any request within the limits: JSON spells a byte in at most six.
	maxLine    = 6*MaxBytes + 3*MaxArgs + 1024
	maxClients = 8 // at once; more wait in the socket's queue
	// readPatience bounds the wait for a request, and callPatience that for a reply.
	readPatience = 5 * time.Second
	callPatience = time.Minute
)

// Ops holds what a box may ask for, by name. The arguments are hostile, and the
// text or the error is shown to the box. Several ops may be under way at once.
type Ops map[string]func(args []string) (text string, err error)

type request struct {
	Version int      `json:"version"`
	Op      string   `json:"op"`
	Args    []string `json:"args"`
}

type reply struct {
	Version int    `json:"version"`
	Text    string `json:"text,omitempty"`
	Error   string `json:"error,omitempty"`
	Hint    string `json:"hint,omitempty"`
	Usage   bool   `json:"usage,omitempty"`
}

// Serve answers requests until l is closed. No op is called after it returns.
func Serve(l net.Listener, ops Ops) {
	var clients sync.WaitGroup
	var open sync.Map
	slots := make(chan struct{}, maxClients)
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil { // out of descriptors
			time.Sleep(50 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		open.Store(conn, nil)
		clients.Go(func() {
			ops.serve(conn)
			open.Delete(conn)
			<-slots
		})
	}
	for conn := range open.Range {
		_ = conn.(net.Conn).Close()
	}
	clients.Wait()
}

func (ops Ops) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(readPatience))
	r := reply{Version: version}
	line, err := readLine(conn)
	if err == nil {
		r.Text, err = ops.handle(line)
	}
	if err != nil {
		r.Error, r.Hint, r.Usage = err.Error(), fault.HintOf(err), fault.IsUsage(err)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(readPatience))
	_ = json.NewEncoder(conn).Encode(r) // the caller may have gone
}

func (ops Ops) handle(line []byte) (string, error) {
	var r request
	strict := json.NewDecoder(bytes.NewReader(line))
	strict.DisallowUnknownFields()
	err := strict.Decode(&r)
	switch op := ops[r.Op]; {
	case r.Version > version:
		return "", errors.New("the box was started by an older cordon, which does not know this request")
	case err != nil || !json.Valid(line) || r.Version < 1:
		return "", fault.Usage("the request cannot be read")
	case op == nil:
		return "", fault.Usage("a box cannot ask for that")
	default:
		if err := checkSize(r.Args); err != nil {
			return "", err
		}
		return op(r.Args)
	}
}

func checkSize(args []string) error {
	size := 0
	for _, arg := range args {
		size += len(arg)
	}
	if len(args) > MaxArgs || size > MaxBytes {
		return errTooLarge()
	}
	return nil
}

func errTooLarge() error {
	return fault.Usage("a request has at most %d arguments, which together are at most %d bytes long", MaxArgs, MaxBytes)
}

func readLine(r io.Reader) ([]byte, error) {
	line, err := bufio.NewReader(io.LimitReader(r, maxLine)).ReadBytes('\n')
	if err != nil && len(line) == maxLine {
		err = errTooLarge()
	}
	return line, err
}

// Call sends one request to the channel at address, and returns the op's text
// once it is done. A byte that is not UTF-8 arrives as U+FFFD.
func Call(address, op string, args ...string) (string, error) {
	if err := checkSize(args); err != nil {
		return "", err
	}
	conn, err := net.Dial("unix", address)
	if err != nil {
		return "", fault.New("cannot reach the box's supervisor: %w", err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(callPatience))
	_ = json.NewEncoder(conn).Encode(request{version, op, args}) // the reply, or its absence, says what came of it
	var r reply
	if err := json.NewDecoder(conn).Decode(&r); err != nil || r.Version < 1 {
		return "", errors.New("the box's supervisor did not answer")
	}
	switch {
	case r.Error == "":
		return r.Text, nil
	case r.Usage:
		return "", fault.Usage("%s", r.Error).Hint("%s", r.Hint)
	}
	return "", fault.New("%s", r.Error).Hint("%s", r.Hint)
}
