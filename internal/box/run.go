package box

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/console"
	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/secret"
)

// Result is what came of a run. Its Code is set even when Run fails.
type Result struct {
	Ending
	Layers  backend.Layers
	Refused []egress.Refusal
	// Unsigned says why the ssh-agent was not asked for a signature.
	Unsigned []string
	Pending  Pending
}

// run is one command in a box, from start to seal.
type run struct {
	*Box
	id      string
	access  *access
	streams console.Streams
	began   time.Time
	log     func() (*journal.Log, error)
	signals <-chan os.Signal // once they are caught
	sandbox *sandbox         // once it is built
	logged  bool             // its start is in the log
	result  Result
}

// Run runs a command under the box's policy. An empty argv is the user's shell.
func (b *Box) Run(argv []string, streams console.Streams) (Result, error) {
	r := &run{Box: b, id: strings.ToLower(rand.Text()[:12]), streams: streams, began: time.Now()}
	err := r.run(argv)
	if r.signals != nil {
		releaseSignals(r.signals)
	}
	if err != nil && r.result.Code != StatusNotFound && r.result.Code != StatusNotRunnable {
		r.result.Code = StatusRefused
	}
	return r.result, err
}

func (r *run) run(argv []string) (err error) {
	if err := r.Check(); err != nil {
		return err
	}
	started := r.launch(r.Policy)
	defer started.abandon()
	if r.access, err = r.newAccess(argv, secret.NewStore(r.Host.Config).Lookup, r.recordUse); err != nil {
		return err
	}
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
	defer func() {
		// In this order: taking an overlay down syncs its whole file system, and
		// the log's own sync would have to wait for that.
		if err = errors.Join(err, r.seal()); r.sandbox != nil {
			err = errors.Join(err, r.sandbox.Close())
		}
	}()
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

	r.warnOfAlternates()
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
	r.tendReserve()
	if runErr != nil || r.result.ByLimit {
		runErr = errors.Join(runErr, mendTorn(w.layers))
	}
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
	a := r.access
	if a.setup != nil {
		defer a.setup.Close()
		if err := openHome(w.home()); err != nil {
			return err
		}
		if err := a.setup.Seed(w.home()); err != nil {
			return err
		}
	}
	// Until the view is worked out, which may mean a long copy, Ctrl-C simply
	// ends cordon. What takes a while and needs no box overlaps the set-up.
	signals := sync.OnceValue(catchSignals)
	record := sync.OnceValue(r.startRecord)
	s, err := w.enter(entry{
		policy: r.Policy, dir: r.Dir, extra: a.extra, listen: a.listenAddresses(), viewed: func() { go func() { signals(); record() }() },
	}, started)
	if err != nil {
		return err
	}
	r.sandbox = s
	defer s.Sockets.Close()
	if _, err := r.log(); err != nil {
		return err
	}
	r.result.Layers = s.Layers
	for _, line := range s.view.Warnings {
		r.Notify(line)
	}
	start := record()
	if start.Layers = s.Layers; len(a.argv) == 0 {
		a.argv, start.Argv = []string{s.view.Shell}, []string{s.view.Shell}
	}

	failures, done := make(chan error, 1), make(chan struct{})
	defer close(done)
	fail := func(err error) {
		select {
		case failures <- err:
		default: // the first one ends the run
		}
	}
	go r.diskWatch().watch(done, func(err error) { fail(fmt.Errorf("the run was stopped: %w", err)) })
	gateway, err := a.openGateway(s, r.record, fail)
	if err != nil {
		return errors.Join(err, gateway.close(&r.result))
	}
	defer w.survey()()

	r.signals = signals()
	c := command{sandbox: s, limits: r.Policy.Limits, argv: a.argv, dir: r.Dir, signals: r.signals, failures: failures}
	r.result.Ending, err = c.run(r.streams, func(path string, executable *os.File) error {
		start.Executable, start.ExecutableSHA256 = a.vault.Redact(path), r.hashExecutable(executable)
		err := r.record(start)
		r.logged = err == nil
		return err
	})
	return cmp.Or(err, gateway.close(&r.result))
}

func (r *run) record(e journal.Event) error {
	log, err := r.log()
	if err != nil {
		return err
	}
	return log.Append(r.id, e)
}

func (r *run) recordUse(u secret.Use) error {
	return r.record(journal.Secret{
		Name: u.Name, Host: r.access.vault.Redact(u.Target.Host.String()), Port: int(u.Target.Port), Use: u.Count, Refused: u.Refused,
	})
}

// startRecord is as much of the start record as is known before the box is.
func (r *run) startRecord() journal.Start {
	a := r.access
	start := journal.Start{
		Argv: a.redactedArgv(), Dir: r.Dir,
		PolicyDigest: r.Policy.Digest(), Backend: string(r.Policy.Backend), Workspace: string(r.Policy.Workspace),
		Throwaway: r.Policy.Throwaway, Harness: a.harness, Secrets: a.bound, Exposed: policy.Spell(r.Policy.Exposed),
	}
	if r.Repo != nil {
		head, _ := r.Repo.Head() // a broken repository is still a project
		start.GitHead = head.Commit
	}
	return start
}

// seal records the exit of a run that started, and closes the log.
func (r *run) seal() error {
	log, err := r.log()
	if err != nil {
		return nil //nolint:nilerr // whoever needed the log has reported this
	}
	if r.logged {
		err = log.Append(r.id, journal.Exit{
			Code: r.result.Code, Reason: r.access.vault.Redact(r.result.Reason),
			DurationMS: time.Since(r.began).Milliseconds(), Changes: len(r.result.Pending.Changes()),
		})
	}
	return errors.Join(err, log.Close())
}
