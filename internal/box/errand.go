package box

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/change"
	"cordon/internal/console"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// errandTimeout bounds a command that reads what a box wrote, which may have
// been written to make it hang.
const errandTimeout = 10 * time.Minute

// errand runs a command of cordon's own over the box's pending state: in a
// sandbox, with the project read-only, no network and a home of its own.
func (w *workspace) errand(argv []string, stdin io.Reader, stdout, stderr io.Writer) error {
	p := &policy.Policy{
		Box: w.Name, Workspace: policy.ReadOnly, Read: w.Policy.Read, WithoutLandlock: w.Policy.WithoutLandlock,
		Limits: policy.Limits{Tmp: w.Policy.Limits.Tmp, Timeout: policy.Duration(errandTimeout)},
	}
	started := w.launch(p)
	defer started.abandon()

	// What the box left in its home must not configure the command.
	b := *w.Box
	b.data = filepath.Join(w.data, "errand")
	defer fsx.RemoveAll(b.data) //nolint:errcheck // the next errand tries again
	e := *w
	e.Box, e.mode, e.silent = &b, policy.ReadOnly, true
	s, err := e.enter(entry{policy: p, dir: w.Root}, started)
	if err != nil {
		return err
	}
	s.Sockets.Close()
	c := command{sandbox: s, limits: p.Limits, argv: argv, dir: w.Root}
	end, err := c.run(console.Streams{In: stdin, Out: stdout, Err: stderr}, func(string, *os.File) error { return nil })
	if err == nil && end.Code != 0 {
		err = fmt.Errorf("%s ended with status %d", argv[0], end.Code)
	}
	return err
}

// recover finishes what a killed command left half done.
func (b *Box) recover(interruptedRun bool) error {
	changes, err := b.Changes()
	if err != nil {
		return err
	}
	if err := b.harvest(b.layers(changes.Upper())); err != nil {
		return err
	}
	note, err := b.Commits(changes).Recover(changes)
	if note != "" {
		b.Notify(note)
	}
	if err != nil || !interruptedRun {
		return err
	}
	hidden, _, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return err
	}
	w, err := b.workspace(policy.Review, changes.Upper(), hidden)
	if err != nil {
		return err
	}
	return w.collectCommits(changes)
}

// collectCommits brings out what a run did with git. If that fails, the work
// stays in the box and counts as pending.
func (w *workspace) collectCommits(changes *change.Store) error {
	if err := w.Commits(changes).End(w.errand); err != nil {
		w.Notify(err.Error())
	}
	return w.harvest(w.layers)
}
