// Package boxed is the half of the agent's tools that runs in the box, as a
// hidden command of the cordon binary. It has the box's rights and no others.
//
// A Request comes as JSON on stdin. On stdout follow a Reply, as one line of
// JSON, and then the body, unencoded so that a redactor can read it.
package boxed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// Command is the verb of the cordon binary that calls Serve.
const Command = "tool-call"

const (
	// MaxFile bounds a file that is read, written or searched.
	MaxFile = 8 << 20
	// MaxReply bounds all that Serve writes.
	MaxReply = MaxFile + 1<<20
)

// Op is what a Request asks for.
type Op string

// The ops.
const (
	Read  Op = "read"  // the body is the file
	Write Op = "write" // there is no body
	Glob  Op = "glob"  // the body is PATH NUL for each file
	Grep  Op = "grep"  // the body is PATH NUL LINE NUL TEXT NUL for each line
	Get   Op = "get"   // the body is the page, as text
	// Robots gets a robots.txt. The body is its rules, and empty if there are none.
	Robots Op = "robots"
)

// Request is one operation.
type Request struct {
	Op Op `json:"op"`
	// Path is absolute and clean, or for Get and Robots a URL.
	Path string `json:"path"`

	Content []byte `json:"content,omitempty"`
	// Replaces, if set, is the fsx.Sum that the file must still have.
	Replaces string `json:"replaces,omitempty"`

	Root    string `json:"root,omitempty"` // of the project, whose .gitignore files count
	Ignored bool   `json:"ignored,omitempty"`
	Glob    string `json:"glob,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	Context int    `json:"context,omitempty"`

	Headers [][2]string `json:"headers,omitempty"`
	Raw     bool        `json:"raw,omitempty"`
}

// Reply says how an operation went.
type Reply struct {
	Error   string `json:"error,omitempty"`
	Missing bool   `json:"missing,omitempty"`
	// Moved is where a link or a redirect leads. Nothing has been done there,
	// so that the supervisor can decide on it first.
	Moved string `json:"moved,omitempty"`
	// Cut says that there was more than the body holds.
	Cut bool `json:"cut,omitempty"`
	// Skipped counts what a search could not read.
	Skipped int `json:"skipped,omitempty"`
	Status  int `json:"status,omitempty"`
	// Unread says that the network's rules allow some of a site, and not its robots.txt.
	Unread bool `json:"unread,omitempty"`
}

// Serve carries out one request. Its failure is in the reply.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var r Request
	if err := json.NewDecoder(io.LimitReader(in, 2*MaxFile)).Decode(&r); err != nil {
		return fmt.Errorf("the request cannot be read: %w", err)
	}
	reply, body, err := r.do(ctx)
	if err != nil {
		reply, body = Reply{Error: err.Error(), Missing: errors.Is(err, fs.ErrNotExist)}, nil
	}
	head := json.NewEncoder(out)
	head.SetEscapeHTML(false)
	if err := head.Encode(reply); err != nil {
		return err
	}
	_, err = out.Write(body)
	return err
}

func (r Request) do(ctx context.Context) (reply Reply, body []byte, err error) {
	switch r.Op {
	case Get:
		return r.get(ctx)
	case Robots:
		return r.robots(ctx)
	}
	if to, err := resolve(r.Path); err != nil || to != r.Path {
		return Reply{Moved: to}, nil, err
	}
	switch r.Op {
	case Read:
		body, err = readFile(r.Path)
	case Write:
		err = r.write()
	case Glob:
		return r.glob()
	case Grep:
		return r.grep()
	default:
		err = fmt.Errorf("there is no operation %q", r.Op)
	}
	return reply, body, err
}
