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
	"cordon/internal/wire"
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
	defer s.Close()
	s.Sockets.Close()
	c := s.command(argv, s.view.Env, w.Root, p.Limits)
	end, err := c.find(func(string, *os.File) error { return nil })
	if err == nil {
		relay := supervision{process: c, limit: p.Limits.Timeout}
		end, err = relay.run(console.Streams{In: stdin, Out: stdout, Err: stderr})
		wire.CloseAll(relay.unfinished)
	}
	if err == nil && end.Code != 0 {
		err = fmt.Errorf("%s ended with status %d", argv[0], end.Code)
	}
	return err
}

// collectCommits brings out what a run did with git. If that fails, the work
// stays in the box and counts as pending.
func (w *workspace) collectCommits(changes *change.Store) error {
	if err := w.Commits(changes).End(w.errand); err != nil {
		w.Notify(err.Error())
	}
	return w.harvest(w.layers)
}
