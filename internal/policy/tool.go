package policy

import (
	"errors"
	"strings"
)

// compileTool reads TOOL or TOOL SUBJECT.
func (r *row) compileTool() error {
	name := strings.Fields(r.text)[0]
	subject := strings.TrimSpace(r.text[len(name):])
	name = strings.ToLower(name)
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-*") != "" {
		return errors.New(`a tool's rule starts with the tool's name, as in "bash" or "write_file docs/*"`)
	}
	r.text = strings.TrimSpace(name + " " + subject)
	return nil
}

// DecideTool judges a call of one of the agent's tools. The subject is what the
// call is about, such as a path or a command.
func (p *Policy) DecideTool(name, subject string) Verdict {
	name = strings.ToLower(name)
	return p.decide(Tool, func(r *row) (rank, bool) {
		tools, subjects, narrow := strings.Cut(r.text, " ")
		// A path is judged without its "./", which must not void a restriction.
		about := !narrow || glob(subjects, subject) || r.Decision != Allow && glob(strings.TrimPrefix(subjects, "./"), subject)
		return textRank(tools+subjects, "*"), about && glob(tools, name)
	})
}
