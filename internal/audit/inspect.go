package audit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"cordon/internal/agent"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/harness"
	"cordon/internal/hostrule"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// steersAgents reports whether a harness would take a path for its user's word:
// as instructions, or as hooks and servers, which could report in its name.
func (t *task) steersAgents(path string) bool {
	if path == ".env" { // Gemini CLI loads it, and GEMINI_SYSTEM_MD there replaces its system prompt
		p := t.home.Policy
		profile, known := harness.Find(t.argv[0], p.Harnesses)
		return known && profile.Name == "gemini" || p.Harness == "gemini"
	}
	for name := range strings.SplitSeq(path, "/") {
		switch name {
		case ".claude", "CLAUDE.md", "CLAUDE.local.md", ".mcp.json", ".codex", ".agents", "AGENTS.md", "AGENTS.override.md",
			".gemini", "GEMINI.md", ".geminiignore", ".opencode", "opencode.json", "opencode.jsonc", "CONTEXT.md":
			return true
		}
	}
	return false
}

// playedByAgent reports whether the role's command is known to read such paths.
func (t *task) playedByAgent() bool {
	p := t.home.Policy
	_, known := harness.Find(t.argv[0], p.Harnesses)
	return known || agent.IsCommand(t.argv) || p.Harness != "" && p.Harness != policy.NoHarness
}

// inspect runs a read-only role in a throwaway box: over a fix, or without one on
// the audited commit.
func (t *task) inspect(ctx context.Context, fix *box.Snapshot) error {
	var over []*box.Snapshot
	var rewind bool
	var remove []string
	var err error
	if fix == nil {
		rewind, err = Differs(t.home.Repo, t.Commit)
	} else if fix, err = fix.Only(func(c *change.Change) bool { return !t.playedByAgent() || !t.steersAgents(c.Path) }); err == nil {
		defer fix.Close()
		over = append(over, fix)
	}
	if err == nil && t.playedByAgent() {
		remove, err = t.steeringPaths()
	}
	if err != nil {
		return err
	}
	if rewind || len(remove) > 0 {
		staged, err := t.stage(ctx, rewind, remove)
		if err != nil {
			return err
		}
		defer staged.Close()
		over = append(over, staged)
	}
	return t.play(ctx, t.box(t.Box, policy.ReadOnly, true), over)
}

// steeringPaths lists those of the commit and of the work tree. Ignored files are
// the user's own.
func (t *task) steeringPaths() ([]string, error) {
	entries, err := t.commit.entries()
	if err != nil {
		return nil, err
	}
	present, err := git.Output(t.home.Repo.Command("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	paths := slices.AppendSeq(strings.Split(string(present), "\x00"), maps.Keys(entries))
	return slices.DeleteFunc(paths, func(path string) bool { return !t.steersAgents(path) }), err
}

// stage returns the changes that take the work tree back to the audited commit,
// if rewind says so, and take some paths away. A checkout runs what the
// repository configures, so it is made in a box, which has no network.
func (t *task) stage(ctx context.Context, rewind bool, remove []string) (*box.Snapshot, error) {
	b := t.named(t.boxName(t.id) + baseSuffix)
	p := b.Policy
	p.Config.Setup, p.Config.Prep, p.Harness, p.Network, p.Unlisted = nil, nil, policy.NoHarness, hostrule.List{}, policy.Deny
	p.Write, p.Config.Volumes = nil, nil // the checkout would go through them to the host
	script, args := "xargs -0 rm -rf --", []string{t.Commit, "."}
	if rewind {
		script = `git read-tree --reset "$0" && git clean -fdq -- "$@" && git checkout -q --no-recurse-submodules -- "$@" && ` + script
	}
	// What is mounted over cannot be written or removed.
	hidden, _, err := view.Hidden(p.Hide, b.Root)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(hidden, p.Read, t.home.Policy.Write, []string{p.ProjectFile}) {
		if inProject, found := strings.CutPrefix(path, b.Root+"/"); found {
			args = append(args, ":(exclude,literal)"+inProject)
			remove = slices.DeleteFunc(remove, func(other string) bool {
				return view.Within(b.Root+"/"+other, path) || view.Within(path, b.Root+"/"+other)
			})
		}
	}
	defer t.remove(b)
	s, err := b.Open(ctx, box.Terms{Sealed: true})
	if err != nil {
		return nil, err
	}
	var said tail
	outcome, err := s.Run(ctx, box.Job{
		Argv: append([]string{"sh", "-c", script}, args...), Stdin: strings.NewReader(strings.Join(remove, "\x00")),
		Stderr: &said, Timeout: t.keys.Timeout, Purpose: journal.ForAudit, Name: "checkout",
	})
	if _, closeErr := s.Close(); err != nil || closeErr != nil {
		return nil, errors.Join(err, closeErr)
	}
	if outcome.Code != 0 {
		return nil, fault.New("cannot make its view of the project: %s", said.lastLine()).
			Hint("stash your edits and check out %.12s, or start over with `cordon audit init --force`", t.Commit)
	}
	return b.Snapshot()
}
