package box

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"cordon/internal/harness"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/secret"
)

// liveBox is one sandbox with all that serves it: the lock, the log, the
// workspace and the gateway. The process that holds it is its keeper.
type liveBox struct {
	*Box
	id      string // that of the run that brought it up
	since   time.Time
	warm    bool           // it outlasts its runs
	hosted  *Terms         // nil unless a Session keeps it, which it then does between runs too
	asked   *policy.Policy // before any harness added to it
	access  *access
	started *launch
	log     func() (*journal.Log, error)

	impatient interruption // set if a run or a session waits for the box to come up

	// These are set as the box comes up.
	rootDir os.FileInfo
	work    *workspace
	held    *held // nil where the workspace holds nothing back
	sandbox *sandbox
	gateway *gateway
	tender  *tender // nil where held is

	sentry *sentry // nil but for a warm box that writes through

	addresses []string // the stable ones of its published ports

	listener *keeper.Listener // nil for a throwaway box
	company
	glance glance
	// policyKept also sets digest, which is the same for every run.
	policyKept sync.Once
	digest     string
	// approving is set in an uncontained box alone.
	approving harness.Approving
	// harnessing is held while a harness is worked out for a run that joins.
	harnessing sync.Mutex

	// undo is what settle and then close have to do, last first.
	undo struct{ settle, close []func() }
}

// prepare does what needs no lock. argv chooses the harness.
func (b *Box) prepare(id string, argv []string) (l *liveBox, err error) {
	l = &liveBox{Box: b, id: id, since: time.Now()}
	l.init()
	if err := l.Check(); err != nil {
		return l, err
	}
	if err := cmp.Or(l.checkBackend(argv), l.checkImage()); err != nil {
		return l, err
	}
	l.started = l.launchOwn()
	l.onClose(func() {
		defer l.waitingForWorker()() // a refusal, too, waits for the dial to end
		l.started.abandon()
	})
	if l.access, err = l.newAccess(argv, l.Secret, l.recordUse); err != nil {
		return l, err
	}
	if err := l.create(); err != nil {
		return l, err
	}
	if _, err := l.diskWatch().headroom(); err != nil || !l.Policy.Throwaway {
		return l, err
	}
	return l, l.throwAway()
}

func (l *liveBox) onSettle(do func()) { l.undo.settle = append(l.undo.settle, do) }
func (l *liveBox) onClose(do func())  { l.undo.close = append(l.undo.close, do) }

func unwind(steps *[]func()) {
	for i := len(*steps) - 1; i >= 0; i-- {
		(*steps)[i]()
	}
	*steps = nil
}

// claim makes this process the box's keeper, or fails at once.
func (l *liveBox) claim() error {
	unlock, err := l.lock(running)
	if err != nil {
		return err
	}
	l.onClose(func() {
		unlock()
		close(l.over)
	})
	if !l.Policy.Throwaway {
		if l.listener, err = keeper.Listen(l.Path); err != nil {
			return err
		}
		l.onClose(l.listener.Close)
	}
	// Checking the seal takes about as long as building the box.
	l.log = sync.OnceValues(l.OpenLog)
	go l.log() //nolint:errcheck // whoever needs the log has the result
	return nil
}

// open builds the sandbox and starts to serve it. It calls viewed once the view
// has been worked out, which may mean a long copy.
func (l *liveBox) open(viewed func()) (err error) {
	if l.rootDir, err = os.Stat(l.Root); err != nil {
		return err
	}
	if l.Uncontained() {
		return l.openBare(viewed)
	}
	if err := l.openWorkspace(); err != nil {
		return err
	}
	if err := l.readySentry(); err != nil {
		return err
	}
	a, w := l.access, l.work
	if a.setup != nil {
		l.onSettle(a.setup.Close)
	}
	reached := l.waitingForWorker()
	err = w.reach(l.started)
	if reached(); err != nil {
		return err
	}
	if a.setup != nil {
		if err := openHome(w.home()); err != nil {
			return err
		}
		a.setup.SeenAt = w.flat().Inside(l.Root)
		if err := a.setup.Seed(w.home()); err != nil {
			return err
		}
	}
	l.sandbox, err = w.enter(entry{policy: l.Policy, dir: l.Dir, extra: a.extra, listen: a.listenAddresses(), redact: a.vault.Redact, own: true, viewed: viewed, interrupted: l.impatient}, l.started)
	if err != nil {
		return err
	}
	l.onSettle(l.sandbox.Sockets.Close)
	if _, err := l.log(); err != nil {
		return err
	}
	if err := l.logAssertion(); err != nil {
		return err
	}
	for _, line := range l.sandbox.view.Warnings {
		l.Notify(line)
	}
	if l.sandbox.Notice != "" {
		l.Notify(l.sandbox.Notice)
	}
	l.watchDisk()
	if l.gateway, err = a.openGateway(l.sandbox, l.record, l.recordFor, l.fail); err != nil {
		return err
	}
	if err := l.publishAll(); err != nil {
		return err
	}
	if err := l.guardExecs(); err != nil {
		return err
	}
	if err := l.postSentry(); err != nil {
		return err
	}
	l.onSettle(w.survey())
	l.onSettle(l.glance.close)
	l.tend()
	return nil
}

func (l *liveBox) watchDisk() {
	done := make(chan struct{})
	l.onSettle(func() { close(done) })
	go l.diskWatch().watch(done, func(err error) { l.fail(fmt.Errorf("the run was stopped: %w", err)) })
}

// record logs what the box as a whole has done.
func (l *liveBox) record(e journal.Event) error { return l.recordFor(l.soleRun(), e) }

func (l *liveBox) recordFor(run string, e journal.Event) error {
	log, err := l.log()
	if err != nil {
		return err
	}
	if l.Uncontained() {
		e = journal.Uncontained{Event: e}
	}
	return log.Append(run, e)
}

// seal signs the log as it stands.
func (l *liveBox) seal() error {
	log, err := l.log()
	if err != nil {
		return err
	}
	return log.Seal()
}

func (l *liveBox) recordUse(u secret.Use) error {
	return l.record(journal.Secret{
		Name: u.Name, Host: l.access.vault.Redact(u.Target.Host.String()), Port: int(u.Target.Port), Use: u.Count, Refused: u.Refused,
	})
}

// close seals the log, and lets go of the box. It follows settle.
func (l *liveBox) close() (err error) {
	l.visits.Wait()
	// In this order: taking an overlay down syncs its whole file system, and
	// the log's own sync would have to wait for that.
	if l.log != nil {
		if log, openErr := l.log(); openErr == nil { // else whoever needed it has said so
			err = log.Close()
		}
	}
	if l.sandbox != nil {
		err = errors.Join(err, l.sandbox.Close())
	}
	unwind(&l.undo.close)
	return err
}
