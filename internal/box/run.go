package box

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/console"
	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// Result is what came of a run. Its Code is set even when Run fails.
type Result struct {
	Ending
	Layers  backend.Layers
	Refused []egress.Refusal
	Pending Pending
}

// Pending is the work that a box holds.
type Pending struct {
	Files *change.Set // nil where a run cannot have changed it
	Git   commits.Work
}

// Changes lists the changed paths.
func (p Pending) Changes() []*change.Change {
	if p.Files == nil {
		return nil
	}
	return p.Files.Changes
}

// Empty reports whether nothing waits for review.
func (p Pending) Empty() bool { return len(p.Changes()) == 0 && p.Git.Empty() }

// Pending returns the work that the box holds. It only reads.
func (b *Box) Pending() (p Pending, err error) {
	changes, err := b.Changes()
	if err != nil {
		return p, err
	}
	if p.Files, err = changes.Changes(change.Options{}); err != nil {
		return p, err
	}
	p.Files.Close() // the list stays; nobody reads contents through it
	p.Git, err = b.Commits(changes).Pending()
	return p, err
}

// run is one command in a box, from start to seal.
type run struct {
	*Box
	id      string
	argv    []string
	streams console.Streams
	began   time.Time
	log     func() (*journal.Log, error)
	logged  bool // its start is in the log
	result  Result
}

// Run runs a command under the box's policy. An empty argv is the user's shell.
func (b *Box) Run(argv []string, streams console.Streams) (Result, error) {
	r := &run{Box: b, id: strings.ToLower(rand.Text()[:12]), argv: argv, streams: streams, began: time.Now()}
	err := r.run()
	if err != nil && r.result.Code != StatusNotFound && r.result.Code != StatusNotRunnable {
		r.result.Code = StatusRefused
	}
	return r.result, err
}

func (r *run) run() (err error) {
	if err := r.Check(); err != nil {
		return err
	}
	started := r.launch(r.Policy)
	defer started.abandon()
	if err := r.create(); err != nil {
		return err
	}
	if _, err := r.diskWatch().headroom(); err != nil {
		return err
	}
	if r.Policy.Throwaway {
		drop, err := r.throwAway()
		if err != nil {
			return err
		}
		defer drop()
	}
	unlock, err := r.lock(running, true)
	if err != nil {
		return err
	}
	defer unlock()

	// Checking the seal takes about as long as building the box.
	r.log = sync.OnceValues(r.OpenLog)
	go r.log() //nolint:errcheck // the calls below have the result
	defer func() { err = errors.Join(err, r.seal()) }()
	return r.inWorkspace(started)
}

// inWorkspace runs the command between the opening and the settling of the
// box's pending work.
func (r *run) inWorkspace(started *launch) error {
	hidden, err := r.hidden()
	if err != nil {
		return err
	}
	changes, err := r.Changes()
	if err != nil {
		return err
	}
	w, err := r.workspace(r.Policy.Workspace, changes.Upper(), hidden)
	if err != nil {
		return err
	}
	before, err := r.Pending()
	if err != nil {
		return err
	}
	if w.mode == policy.Direct {
		if !before.Empty() {
			return fault.New("box %s has pending work, which --workspace direct would not see", r.Name).
				Hint("apply or discard it first, or use another box with --box NAME")
		}
		return r.inSandbox(w, started)
	}

	git := r.Commits(changes)
	note, err := git.Begin(len(before.Files.Changes) > 0)
	if err != nil {
		return err
	}
	if note != "" {
		r.Notify(note)
	}
	tracking, err := changes.Begin(beneath(r.Root, hidden...))
	if err != nil {
		return err
	}
	runErr := r.inSandbox(w, started)
	// If a copy cannot be folded back, the run stays open for the next command.
	if err := r.harvest(w.layers); err != nil {
		return errors.Join(runErr, err)
	}
	if !r.Policy.Throwaway {
		err = w.collectCommits(changes)
	}
	var endErr, gitErr error
	r.result.Pending.Files, endErr = tracking.End()
	r.result.Pending.Git, gitErr = git.Pending()
	return errors.Join(runErr, err, endErr, gitErr)
}

func (r *run) inSandbox(w *workspace, started *launch) error {
	// Until the view is worked out, which may mean a long copy, Ctrl-C simply
	// ends cordon. Catching signals takes a while, so it overlaps the set-up.
	signals := sync.OnceValue(catchSignals)
	w.viewed = func() { go signals() }
	s, err := w.enter(r.Policy, r.Dir, started)
	if err != nil {
		return err
	}
	defer s.Sockets.Close()
	log, err := r.log()
	if err != nil {
		return errors.Join(err, s.Close())
	}
	r.result.Layers = s.Layers
	if len(r.argv) == 0 {
		r.argv = []string{s.view.Shell}
	}

	failures, done := make(chan error, 2), make(chan struct{})
	defer close(done)
	go r.diskWatch().watch(done, func(err error) { failures <- fmt.Errorf("the run was stopped: %w", err) })
	gateway := egress.New(egress.Config{Rules: &r.Policy.Network, Record: func(d egress.Decision) error {
		return log.Append(r.id, journal.Network(d))
	}})
	go func() {
		if err := gateway.Serve(s.Sockets.Listeners[0]); err != nil {
			failures <- fmt.Errorf("the run was stopped because its gateway failed: %w", err)
		}
	}()
	defer w.survey()()

	c := command{sandbox: s, limits: r.Policy.Limits, argv: r.argv, dir: r.Dir, signals: signals(), failures: failures}
	r.result.Ending, err = c.run(r.streams, func(path string, executable *os.File) error {
		return r.logStart(log, path, executable)
	})
	closeErr := gateway.Close()
	r.result.Refused = gateway.Refused()
	if err != nil {
		return err
	}
	return closeErr
}

func (r *run) logStart(log *journal.Log, path string, executable *os.File) error {
	start := journal.Start{
		Argv: r.argv, Dir: r.Dir, Executable: path, ExecutableSHA256: r.hashExecutable(executable),
		PolicyDigest: r.Policy.Digest(), Backend: string(r.Policy.Backend), Workspace: string(r.Policy.Workspace),
		Throwaway: r.Policy.Throwaway, Layers: r.result.Layers,
	}
	if r.Repo != nil {
		head, _ := r.Repo.Head() // a broken repository is still a project
		start.GitHead = head.Commit
	}
	err := log.Append(r.id, start)
	r.logged = err == nil
	return err
}

// seal records the exit of a run that started, and closes the log.
func (r *run) seal() error {
	log, err := r.log()
	if err != nil {
		return nil //nolint:nilerr // whoever needed the log has reported this
	}
	if r.logged {
		err = log.Append(r.id, journal.Exit{
			Code: r.result.Code, Reason: r.result.Reason,
			DurationMS: time.Since(r.began).Milliseconds(), Changes: len(r.result.Pending.Changes()),
		})
	}
	return errors.Join(err, log.Close())
}

// hidden resolves what the policy hides, and warns where that hides less than
// the user may think.
func (b *Box) hidden() ([]string, error) {
	paths, unmatched, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return nil, err
	}
	for _, pattern := range unmatched {
		if b.Policy.HiddenByFlag(pattern) {
			b.Notify("--hide " + pattern + " matches nothing, so nothing is hidden there")
		}
	}
	inProject := beneath(b.Root, paths...)
	if b.Repo == nil || len(inProject) == 0 {
		return paths, nil
	}
	index, err := b.Repo.OpenIndex()
	if err != nil {
		return nil, err
	}
	defer index.Close()
	for _, path := range inProject {
		if _, tracked := index.Lookup(path); tracked || index.HasDir(path) {
			b.Notify(path + " is hidden, but it is tracked, so git still has it: the box can read it from the history")
		}
	}
	return paths, nil
}

// Plan returns what a run would see. It changes nothing.
func (b *Box) Plan() (*view.View, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	hidden, err := b.hidden()
	if err != nil {
		return nil, err
	}
	w, err := b.workspace(b.Policy.Workspace, filepath.Join(b.data, "changes"), hidden)
	if err != nil {
		return nil, err
	}
	w.dryRun = true
	return w.view(b.Policy, b.Dir)
}
