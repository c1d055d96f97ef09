package web

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/fault"
)

// AskFlag has `cordon apply` put its questions where the server lists them.
const AskFlag = "ask-elsewhere"

// choiceJSON chooses among the changes that a diff showed.
type choiceJSON struct {
	Digest string   `json:"digest"`
	Paths  []string `json:"paths"`
}

type applyJSON struct {
	choiceJSON
	Verified bool `json:"verified"`
}

// diff shows a rename as its two changes, so that each has one path to be chosen by.
func (s *Server) diff(r *http.Request) (outcome, error) {
	return s.onBox(r.Context(), r, "diff", "--no-renames")
}

func (s *Server) status(r *http.Request) (outcome, error) {
	return s.onBox(r.Context(), r, "status")
}

// check runs the configured checks to their end. A verdict other than pass is an answer too.
func (s *Server) check(r *http.Request, _ struct{}) (outcome, error) {
	o, err := s.onBox(s.life, r, "check")
	if o.Result != nil {
		return o, nil
	}
	return o, err
}

func (s *Server) apply(r *http.Request, in applyJSON) (outcome, error) {
	return s.settle(r, in.choiceJSON, "apply", "--"+AskFlag, "--verified="+strconv.FormatBool(in.Verified))
}

func (s *Server) discard(r *http.Request, c choiceJSON) (outcome, error) {
	return s.settle(r, c, "discard")
}

// settle goes on to its end even if the client does not wait.
func (s *Server) settle(r *http.Request, c choiceJSON, verb string, flags ...string) (outcome, error) {
	switch {
	case c.Digest == "":
		return outcome{}, fault.Usage("%s needs the digest of the diff that was shown", verb).Hint("a diff has none if its changes moved while it was made; ask for it again")
	case c.Paths != nil && len(c.Paths) == 0:
		return outcome{}, fault.Usage("paths is empty").Hint("leave it out to %s all", verb)
	}
	for _, path := range c.Paths {
		if !filepath.IsLocal(path) || strings.Contains(path, "\x00") {
			return outcome{}, fault.Usage("%.200q is not a path from the top of the project", path)
		}
	}
	return s.onBox(s.life, r, verb, slices.Concat(flags, []string{"--digest=" + c.Digest, "--"}, c.Paths)...)
}

func (s *Server) onBox(ctx context.Context, r *http.Request, verb string, args ...string) (outcome, error) {
	b, err := s.boxOf(r)
	if err != nil {
		return outcome{}, err
	}
	s.commands.RLock()
	defer s.commands.RUnlock()
	o, err := cordon(ctx, b, "", verb, args...)
	if err != nil {
		return o, err
	}
	return o, o.err()
}
