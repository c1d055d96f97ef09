package box

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/backend"
	"cordon/internal/change"
	"cordon/internal/console"
	"cordon/internal/fault"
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
	b := *w.on(w.errandBackend())
	p := &policy.Policy{
		Backend: b.Policy.Backend, Box: w.Name, Workspace: policy.ReadOnly, Read: w.Policy.Read, WithoutLandlock: w.Policy.WithoutLandlock,
		Limits: policy.Limits{Tmp: w.Policy.Limits.Tmp, Timeout: policy.Duration(errandTimeout)},
	}
	p.Config.VM = w.Policy.Config.VM
	if p.Backend == policy.Container {
		p.Config.Container, p.Config.Run.Image = w.Policy.Config.Container, w.Policy.Config.Run.Image
	}
	started := b.launch(p)
	defer started.abandon()

	// What the box left in its home must not configure the command.
	b.data = filepath.Join(w.data, "errand")
	defer fsx.RemoveAll(b.data) //nolint:errcheck // the next errand tries again
	e := *w
	e.far = nil
	e.Box, e.mode, e.silent = &b, policy.ReadOnly, true
	s, err := e.enter(entry{policy: p, dir: w.Root}, started)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Sockets.Close()
	argv = slices.Clone(argv)
	for i, arg := range argv {
		argv[i] = s.view.Flat.Inside(arg)
	}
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

// errandBackend is the box's own, unless that lacks walls or the host's git. An
// image's git has to do where the default backend cannot start.
func (b *Box) errandBackend() policy.BackendName {
	if b.features().Has(backend.Walls | backend.HostSystem) {
		return b.Policy.Backend
	}
	if b.Policy.Backend == policy.Container && b.on(policy.DefaultBackend()).walls().Look(b.Policy).Unavailable != nil {
		return policy.Container
	}
	return policy.DefaultBackend()
}

// on returns the box as it would be with another backend.
func (b *Box) on(name policy.BackendName) *Box {
	other, p := *b, *b.Policy
	other.Policy, p.Backend = &p, name
	return &other
}

// collectCommits brings out what a run did with git. If that fails, the work
// stays in the box and counts as pending.
func (w *workspace) collectCommits(changes *change.Store) error {
	if err := w.Commits(changes).End(w.errand); err != nil {
		w.Notify(err.Error())
		if hint := fault.HintOf(err); hint != "" {
			w.Notify(hint)
		}
	}
	return w.harvest(w.layers)
}
