// Package control lets a user change a live run from another terminal.
//
// Each run listens on a Unix socket, control-ID.sock, in its box's directory,
// which no box sees. It answers only a process of the same user in the same
// PID and user namespaces, which no process in a box is.
//
// A connection carries one request and one reply, each a line of JSON:
//
//	{"version": 1, "op": "allow", "rule": RULE}
//	{"version": 1, "op": "revoke", "name": NAME}
//	{"version": 1, "op": "waiting"}
//	{"version": 1, "op": "answer", "digest": DIGEST, "allowed": true, "scope": SCOPE}
//	{"version": 1, "op": "restore", "id": ID}
//	{"version": 1, "questions": [...], "drops": [...]}
//	{"version": 1, "error": TEXT, "hint": TEXT, "code": CODE}
//
// A reply without an error means that it is done. CODE, if there, is "usage"
// or "not-granted". A run refuses an op or a field that it does not know, so
// both can be added within a version.
package control

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/secret"
	"cordon/internal/sys"
)

const (
	version    = 1
	maxMessage = 16 << 10
	maxReply   = 32 << 20 // holds the most questions, each of the greatest length
	// patience bounds the wait for either side's line.
	patience = 10 * time.Second

	socketPrefix, socketSuffix = "control-", ".sock"
)

// Handler changes a run. Its methods are called one at a time.
type Handler interface {
	Allow(spec string) error
	Revoke(name string) error
}

type request struct {
	Version int    `json:"version"`
	Op      string `json:"op"`
	Rule    string `json:"rule,omitempty"`
	Name    string `json:"name,omitempty"`

	ID      string        `json:"id,omitempty"`
	Digest  string        `json:"digest,omitempty"`
	Allowed bool          `json:"allowed,omitempty"`
	Scope   approve.Scope `json:"scope,omitempty"`
}

type reply struct {
	Version int    `json:"version"`
	Error   string `json:"error,omitempty"`
	Hint    string `json:"hint,omitempty"`
	Code    string `json:"code,omitempty"`
	Waiting
}

const codeUsage, codeNotGranted = "usage", "not-granted"

func replyFor(err error) reply {
	r := reply{Version: version}
	if err != nil {
		r.Error, r.Hint = err.Error(), fault.HintOf(err)
	}
	if errors.Is(err, secret.ErrNotGranted) {
		r.Code = codeNotGranted
	} else if fault.IsUsage(err) {
		r.Code = codeUsage
	}
	return r
}

// err rebuilds the error that replyFor was given.
func (r reply) err() error {
	switch {
	case r.Version < 1:
		return errors.New("the run's answer cannot be read")
	case r.Error == "":
		return nil
	case r.Code == codeUsage:
		return fault.Usage("%s", r.Error).Hint("%s", r.Hint)
	case r.Code == codeNotGranted:
		return fault.New("%s%w", strings.TrimSuffix(r.Error, secret.ErrNotGranted.Error()), secret.ErrNotGranted).Hint("%s", r.Hint)
	}
	return fault.New("%s", r.Error).Hint("%s", r.Hint)
}

func send(w io.Writer, message any) error { return json.NewEncoder(w).Encode(message) }

func readLine(r io.Reader) ([]byte, error) {
	line, err := bufio.NewReaderSize(r, maxMessage).ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		err = fault.Usage("a control message is at most %d bytes long", maxMessage)
	}
	return line, err
}

// directory is a box's directory, held open.
type directory struct{ *os.File }

// path names an entry briefly, since a socket's address holds only 107 bytes.
func (d directory) path(name string) string { return sys.Beneath(int(d.Fd()), name) }

func (d directory) sockets() ([]string, error) {
	names, err := d.Readdirnames(-1)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, socketPrefix) || !strings.HasSuffix(name, socketSuffix)
	}), err
}
