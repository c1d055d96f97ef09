package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

const (
	maxArguments = 4 << 20
	maxResult    = 64 << 10
	// pageSize is how much of a file, a search or a page one result shows.
	pageSize = 48 << 10
	// maxLogged bounds the characters of a subject in the log.
	maxLogged = 2000
)

// Result is what came of a call. Its text is redacted and bounded.
type Result struct {
	Text   string
	Failed bool
	// Subject is what the call was about, such as a path or a command.
	Subject string
	// Err is set if the log could not be written. The agent must stop.
	Err error
}

var errUnlogged = errors.New("the call could not be logged")

// Call makes one call, with the arguments as the model gave them.
func (s *Set) Call(ctx context.Context, name string, args []byte) Result {
	var r Result
	out, err := s.call(ctx, name, args, &r)
	if err != nil {
		if out != "" && !strings.HasSuffix(out, "\n") {
			out += "\n"
		}
		out += strings.TrimSpace(err.Error() + "\n" + fault.HintOf(err))
	}
	if errors.Is(err, errUnlogged) {
		r.Err = err
	}
	r.Text, r.Failed, r.Subject = bound(s.Redact(out)), err != nil, s.logged(r.Subject)
	return r
}

func (s *Set) call(ctx context.Context, name string, args []byte, r *Result) (out string, err error) {
	i := s.index(name)
	if args = bytes.TrimSpace(args); len(args) == 0 {
		args = []byte("{}")
	}
	switch {
	case i < 0:
		return "", fmt.Errorf("there is no tool %.64q; there are: %s", s.Redact(name), strings.Join(s.names(), ", "))
	case len(args) > maxArguments:
		return "", fmt.Errorf("the arguments are over %d bytes long", maxArguments)
	case !json.Valid(args):
		return "", fmt.Errorf("the arguments are not valid JSON: %w", json.Unmarshal(args, new(struct{})))
	case args[0] != '{':
		return "", errors.New("the arguments must be a JSON object")
	}
	t := s.tools[i]
	// The subject is as the model wrote it. A placeholder differs from run to
	// run, so no rule or standing answer could name one.
	if r.Subject, err = t.subject(s, args); err != nil {
		return "", err
	}
	if !t.literal {
		if args, err = s.withPlaceholders(t, args); err != nil {
			return "", err
		}
	}
	if err := s.admit(ctx, name, r.Subject); err != nil {
		return "", err
	}
	return t.run(ctx, s, args)
}

// admit decides on a call, asks if need be, and logs the outcome. An error is a no.
func (s *Set) admit(ctx context.Context, name, subject string) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	v, refused := s.Session.DecideTool(name, subject), ""
	if v.Decision == policy.Ask {
		answer, err := s.Session.Desk().Ask(ctx, approve.Question{
			Action: string(policy.Tool), Subject: strings.TrimSuffix(name+" "+subject, " "), Reason: box.Because(v), Run: s.Run,
		})
		switch now := s.Session.DecideTool(name, subject); {
		case now.Decision == policy.Deny: // it was dropped meanwhile
			v = now
		case err != nil:
			refused = "it needs approval, and the question could not be put: " + err.Error()
		case !answer.Allowed:
			refused = answer.Why()
		}
	}
	if v.Decision == policy.Deny {
		refused = "it is denied"
	}
	e := journal.Tool{Name: name, Subject: s.logged(subject), Refused: refused}
	if v.Match != "" {
		e.Rule, e.Source = s.Redact(v.Match), v.Source
	}
	if err := s.Session.Record(s.Run, e); err != nil {
		return fmt.Errorf("%w: %w", errUnlogged, err)
	}
	if refused != "" {
		return fmt.Errorf("%s %s: refused by cordon's policy: %s, by %s", name, e.Subject, refused, box.Because(v))
	}
	return nil
}

func (s *Set) logged(subject string) string { return approve.Shorten(s.Redact(subject), maxLogged) }

// bound keeps both ends of a long text, as valid UTF-8. The text must have been
// redacted, since half a secret is not recognised.
func bound(s string) string {
	if s = strings.ToValidUTF8(s, "\uFFFD"); len(s) <= maxResult {
		return s
	}
	const kept = maxResult/2 - 64
	return fmt.Sprintf("%s\n[cordon: %d bytes are cut here]\n%s", clip(s, kept), len(s)-2*kept, strings.ToValidUTF8(s[len(s)-kept:], ""))
}

// clip returns the whole characters in the first n bytes of s.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "")
}
