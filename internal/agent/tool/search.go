package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/policy"
	"cordon/internal/text"
)

const (
	maxPattern   = 4 << 10
	maxContext   = 20
	maxFoundLine = 500 // bytes
)

type globArgs struct {
	Pattern string `json:"pattern" doc:"Such as *.go or src/**/*.{ts,tsx}. One without a slash matches names at any depth."`
	Path    string `json:"path,omitempty" doc:"The directory to search; the working directory by default."`
	Ignored bool   `json:"include_ignored,omitempty" doc:"Also search what .gitignore files name."`
}

type grepArgs struct {
	Pattern    string `json:"pattern" doc:"A regular expression in RE2 syntax, for one line at a time."`
	Path       string `json:"path,omitempty" doc:"The file or directory to search; the working directory by default."`
	Glob       string `json:"glob,omitempty" doc:"Only the files that match this, such as *.go."`
	IgnoreCase bool   `json:"ignore_case,omitempty" doc:"Match letters in either case."`
	Context    int    `json:"context,omitempty" doc:"How many lines to show before and after each match, up to 20."`
	Ignored    bool   `json:"include_ignored,omitempty" doc:"Also search what .gitignore files name."`
}

func searchTools() []Tool {
	return []Tool{
		define("glob", "List the files whose paths match a pattern, in order of name. It skips .git and ignored files.",
			func(s *Set, a globArgs) (string, error) { return s.searchSubject(a.Path, a.Pattern, "") }, (*Set).glob).reading(),
		define("grep", "Search the text of files, and show PATH:LINE:TEXT. It skips .git, ignored files and binary files.",
			func(s *Set, a grepArgs) (string, error) { return s.searchSubject(a.Path, a.Pattern, a.Glob) }, (*Set).grep).reading(),
	}
}

func (s *Set) searchSubject(path, pattern, glob string) (string, error) {
	if pattern == "" || max(len(pattern), len(glob)) > maxPattern {
		return "", fmt.Errorf("a pattern has 1 to %d bytes", maxPattern)
	}
	return s.pathSubject(cmp.Or(path, "."))
}

func (s *Set) glob(ctx context.Context, a globArgs) (string, error) {
	r := boxed.Request{Op: boxed.Glob, Path: s.absolute(a.Path), Root: s.Box.Root, Glob: a.Pattern, Ignored: a.Ignored}
	reply, body, err := s.onPath(ctx, "glob", &r)
	if err != nil {
		return "", err
	}
	var lines []string
	for path := range strings.FieldsFuncSeq(string(body), func(r rune) bool { return r == 0 }) {
		lines = append(lines, s.shownPath(s.Session.Flat().Outside(path)))
	}
	return findings(lines, reply, 0), nil
}

func (s *Set) shownPath(path string) string { return text.Escape(s.Redact(beneath(s.dir(), path))) }

func (s *Set) grep(ctx context.Context, a grepArgs) (string, error) {
	if a.Context > maxContext {
		return "", errors.New("context is at most 20 lines")
	}
	r := boxed.Request{Op: boxed.Grep, Path: s.absolute(a.Path), Root: s.Box.Root, Glob: a.Glob, Ignored: a.Ignored, Pattern: a.Pattern, Context: a.Context}
	if a.IgnoreCase {
		r.Pattern = "(?i)" + r.Pattern
	}
	reply, body, err := s.onPath(ctx, "grep", &r)
	if err != nil {
		return "", err
	}
	var lines []string
	withheld := map[string]bool{}
	for fields := strings.Split(string(body), "\x00"); len(fields) > 3; fields = fields[3:] {
		// A search must not show what a rule keeps from read_file.
		if path := s.Session.Flat().Outside(fields[0]); s.Session.DecideTool("read_file", s.fromRoot(path)).Decision != policy.Allow {
			withheld[path] = true
		} else {
			lines = append(lines, s.shownPath(path)+fields[1]+clipLine(s.Redact(fields[2]), maxFoundLine))
		}
	}
	return findings(lines, reply, len(withheld)), nil
}

// findings shows a page of lines, and says what it leaves out.
func findings(lines []string, reply boxed.Reply, withheld int) string {
	var out strings.Builder
	for _, line := range lines {
		if out.Len() >= pageSize {
			reply.Cut = true
			break
		}
		out.WriteString(line + "\n")
	}
	note := func(due bool, words string) {
		if due {
			out.WriteString("[cordon: " + words + "]\n")
		}
	}
	note(len(lines)+withheld == 0, "nothing matches")
	note(reply.Cut, "there is more; narrow the search")
	note(reply.Skipped > 0, "skipped "+text.Count(reply.Skipped, "path")+", unreadable or over "+text.Size(boxed.MaxFile))
	note(withheld > 0, "left out "+text.Count(withheld, "file")+", which the rules for read_file restrict")
	return out.String()
}
