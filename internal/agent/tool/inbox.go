package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/box"
	"cordon/internal/policy"
	"cordon/internal/transcript"
	"cordon/internal/view"
)

const (
	// purpose marks the tools' runs in the log.
	purpose        = "tool"
	defaultTimeout = 2 * time.Minute
	maxHops        = 10 // links or redirects
)

var errInterrupted = errors.New("the call was interrupted")

// capped keeps the start of a stream.
type capped struct {
	data []byte
	most int
}

func (c *capped) Write(p []byte) (int, error) {
	c.data = append(c.data, p[:min(len(p), c.most-len(c.data))]...)
	return len(p), nil
}

// missingError says, in the box's words, that a file does not exist.
type missingError string

func (e missingError) Error() string        { return string(e) }
func (e missingError) Is(target error) bool { return target == fs.ErrNotExist }

// inBox has cordon's binary in the box carry out a request. The body is not redacted.
func (s *Set) inBox(ctx context.Context, name string, r boxed.Request) (reply boxed.Reply, body []byte, err error) {
	flat := s.Session.Flat()
	r.Path, r.Root = flat.Inside(r.Path), flat.Inside(r.Root)
	request, err := json.Marshal(r)
	if err != nil {
		return reply, nil, err
	}
	out, said := &capped{most: boxed.MaxReply}, new(transcript.Buffer)
	end, err := s.Session.Run(ctx, box.Job{
		Argv: []string{view.BinDir + "/cordon", boxed.Command}, Stdin: bytes.NewReader(request), Stdout: out, Stderr: said,
		Timeout: policy.Duration(defaultTimeout), Purpose: purpose, Name: name,
	})
	head, body, _ := bytes.Cut(out.data, []byte("\n"))
	switch {
	case ctx.Err() != nil:
		err = errInterrupted
	case err != nil:
	case end.Code != 0 || json.Unmarshal(head, &reply) != nil:
		err = fmt.Errorf("%s failed in the box: %s\n%s", name, ending(end, nil), said.Ends(lost))
	case reply.Missing:
		err = missingError(reply.Error)
	case reply.Error != "":
		err = errors.New(reply.Error)
	}
	return reply, body, err
}

func lost(int64) string { return "they are not kept" }

// onPath is inBox for a file. Where a link leads is decided like the path
// itself, and is left in r.
func (s *Set) onPath(ctx context.Context, name string, r *boxed.Request) (boxed.Reply, []byte, error) {
	for range maxHops {
		reply, body, err := s.inBox(ctx, name, *r)
		if err != nil || reply.Moved == "" {
			return reply, body, err
		}
		r.Path = s.Session.Flat().Outside(filepath.Join("/", reply.Moved))
		if err := s.admit(ctx, name, s.fromRoot(r.Path)); err != nil {
			return reply, nil, err
		}
	}
	return boxed.Reply{}, nil, errors.New("the path keeps changing")
}

// absolute makes a path of the model's absolute, by its spelling alone. One in the
// project is spelled as on the host, wherever the box has that.
func (s *Set) absolute(path string) string {
	flat, home := s.Session.Flat(), s.Box.Host.Home
	if flat != nil {
		home = flat.Home
	}
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		path = filepath.Join(home, path[1:])
	case !filepath.IsAbs(path):
		path = filepath.Join(flat.Inside(s.dir()), path)
	}
	return flat.Outside(filepath.Clean(path))
}

// fromRoot spells a path as rules do: from the project's top if it lies there.
func (s *Set) fromRoot(path string) string {
	if flat := s.Session.Flat(); flat != nil && view.Within(path, flat.Home) {
		path = s.Box.Host.Home + path[len(flat.Home):]
	}
	return beneath(s.Box.Root, path)
}

func beneath(dir, path string) string {
	if path == dir {
		return "."
	}
	return strings.TrimPrefix(path, dir+"/")
}

// pathSubject checks a path of the model's, and spells it for the rules.
func (s *Set) pathSubject(path string) (string, error) {
	const maxPath = 4096
	if path == "" || len(path) > maxPath || strings.Contains(path, "\x00") {
		return "", fmt.Errorf("a path has 1 to %d bytes, and no NUL", maxPath)
	}
	return s.fromRoot(s.absolute(path)), nil
}
