package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/box"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/mcp"
	"cordon/internal/policy"
)

// served is the box behind `cordon mcp`. It is an mcp.Box.
type served struct {
	*app
	root    string
	direct  bool
	upFlags []string
	since   time.Time

	// loading guards the app's flags, and looking the box's pending changes.
	loading, looking sync.Mutex
}

// open loads the policy afresh, for a command that starts in dir. That may exist
// only in the box, so it is not looked up here.
func (s *served) open(dir string, notify func(string)) (*box.Box, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	project, p, err := s.load()
	if err != nil {
		return nil, err
	}
	if project.Root != s.root {
		return nil, fault.New("the project was %s, and is now %s", s.root, project.Root).Hint("start the server again")
	}
	if project.Dir = filepath.Clean(dir); !filepath.IsAbs(dir) {
		project.Dir = filepath.Join(s.root, dir)
	} else if path, inside := pathBelow(s.root, project.Dir); inside {
		project.Dir = filepath.Join(s.root, path)
	}
	b := project.Box(p, notify)
	b.Insists, b.Delegation = true, &box.Delegation{Flags: s.upFlags}
	return b, nil
}

func (s *served) instructions(b *box.Box) string {
	writes := "Its edits stay in the sandbox until the user applies them, so other tools do not see them."
	switch b.Policy.Workspace {
	case policy.Direct:
		writes = "Its edits go straight to the project, but git's hooks and configuration and some settings files are read-only."
	case policy.ReadOnly:
		writes = "The project is read-only in it."
	}
	return fmt.Sprintf("Run shell commands for %s with the run tool. They run in a sandbox that has a private home, and only the network that the user allows. %s "+
		"What cordon refuses is the user's policy, which no tool can change: tell the user what you need, and do not look for a way round.", s.root, writes)
}

// Run implements mcp.Box.
func (s *served) Run(ctx context.Context, c mcp.Command, out io.Writer) (mcp.Ending, error) {
	shell := "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	return s.runArgv(ctx, []string{shell, "-c", c.Script}, c, out)
}

func (s *served) runArgv(ctx context.Context, argv []string, c mcp.Command, out io.Writer) (mcp.Ending, error) {
	var b *box.Box
	open := func() (_ *box.Box, err error) {
		if b, err = s.open(c.Dir, c.Note); err == nil {
			b.Delegation.Within, b.Delegation.Started = policy.Duration(c.Within), c.Started
		}
		return b, err
	}
	contained := box.Contained{Argv: argv, From: "mcp", Streams: console.Streams{Out: out}}
	var err error
	result := box.Result{Ending: box.Ending{Code: box.StatusRefused}}
	if s.direct {
		result, err = box.Contain(ctx, open, contained)
	} else if _, err = open(); err == nil {
		result, err = b.Delegate(ctx, contained)
	}
	if b != nil {
		s.tellRefusals(b, result, c.Note)
	}
	return mcp.Ending{Code: result.Code, Reason: result.Reason}, err
}

// writingTo is the app with both of its streams led to f.
func (s *served) writingTo(f *os.File) *app {
	s.loading.Lock()
	defer s.loading.Unlock()
	own := *s.app
	own.stdout, own.stderr = streamsOn(f, f)
	return &own
}

func (s *served) tellRefusals(b *box.Box, result box.Result, note func(string)) {
	r, w, err := os.Pipe()
	if err != nil {
		note("cannot list what was refused: " + err.Error())
		return
	}
	defer r.Close()
	go func() {
		defer w.Close()
		s.writingTo(w).refusals(b, result)
	}()
	said, _ := io.ReadAll(r)
	for line := range strings.Lines(string(said)) {
		note(strings.TrimPrefix(strings.TrimSpace(line), "cordon: "))
	}
}
