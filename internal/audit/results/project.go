package results

import (
	"errors"
	"strings"

	"cordon/internal/audit/ledger"
	"cordon/internal/git"
)

// Project is where the audited code is. It is not safe for concurrent use.
type Project struct {
	Root string
	Repo *git.Repo // nil if the project has lost it

	// The file that was read last.
	sum   string
	lines []string
}

func (p *Project) git(args ...string) (string, error) {
	if p.Repo == nil {
		return "", errors.New("the project has no git repository")
	}
	out, err := git.Output(p.Repo.Command(args...))
	return string(out), err
}

func (p *Project) files(commit string) ([]string, error) {
	out, err := p.git("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), nil
}

// source returns the lines of a claim's file in the audited commit.
func (p *Project) source(commit string, c ledger.Claim) ([]string, error) {
	if p.lines != nil && p.sum == c.SourceSHA256 {
		return p.lines, nil
	}
	id, err := p.git("rev-parse", "--verify", commit+":"+c.Locator.Path)
	if err != nil {
		return nil, err
	}
	content, err := p.Repo.Blob(strings.TrimSpace(id), ledger.MaxSource)
	if err != nil {
		return nil, err
	}
	if ledger.SHA256(content) != c.SourceSHA256 {
		return nil, errors.New("the file does not have the hash that was recorded")
	}
	p.sum, p.lines = c.SourceSHA256, Lines(strings.TrimPrefix(string(content), "\ufeff"))
	return p.lines, nil
}

// Lines splits text at its line ends, of either kind.
func Lines(s string) (lines []string) {
	for line := range strings.Lines(s) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}
