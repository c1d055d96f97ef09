package carry

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// Host is the far side for one client.
type Host struct {
	Store *Store
	// Machine describes this one. No box sees its home, state or configuration.
	Machine view.Host
	Walls   backend.Backend
	// Admit returns the policy under which to start a guest, or refuses one. It is
	// not called for a line that only fetches.
	Admit func(Asked) (*policy.Policy, error)
	// Attest, if set, is given what Walls has measured, for Guest.Attestation.
	Attest func(backend.Layers) []byte
}

// Serve serves one line, and returns when its stream has ended. By then any guest
// has been killed and closed, and the box's files stay in the store.
func (h Host) Serve(stream io.ReadWriteCloser) error {
	link := mux.New(stream, mux.Far, greeting)
	w := &steward{Host: h}
	s := &session{store: h.Store, talk: newTalk(link.Fixed(transferChannel)), walls: w}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		// The near side has been told of any other error.
		if err := tunnel.ServeWith(prompt{link.Fixed(tunnelChannel), link}, w.start); errors.Is(err, fault.ErrBug) {
			link.Fail(err)
		}
	})
	tasks.Go(func() { w.watch(link, s) })
	err := fault.Contain(s.serve)
	link.Fail(mux.ErrEnded)
	tasks.Wait()
	if cause := link.Err(); err == nil && !errors.Is(cause, mux.ErrEnded) {
		err = cause
	}
	return errors.Join(err, s.close())
}

// steward holds the guest of one line.
type steward struct {
	Host

	mu        sync.Mutex
	guest     backend.Guest // nil before it starts and once it is closed
	policy    *policy.Policy
	setup     *wire.Setup // once the view has been described
	described bool        // or an attempt was made
	targets   []string
	stopped   error // why the guest was
	asserted  []byte
}

// watch ends the line for another that wants its box, and the guest before the disk is full.
func (w *steward) watch(link *mux.Link, s *session) {
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-link.Done():
			return
		case <-tick.C:
		}
		if b := s.berth.Load(); b != nil && b.evicted() {
			link.Fail(mux.ErrEnded)
		} else if w.Store.headroom() < 0 {
			w.with(func(g backend.Guest) {
				w.stopped = fault.New("the box was stopped, since the disk there is nearly full").Hint("free some space there")
				g.Kill()
			})
		}
	}
}

// with calls do if the guest has its view, and has not been closed.
func (w *steward) with(do func(backend.Guest)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.guest != nil && w.setup != nil {
		do(w.guest)
	}
}

func (w *steward) start(text []byte) (backend.Guest, error) {
	var h hello
	if json.Unmarshal(text, &h) != nil || min(h.Timeout, h.Memory, h.Pids, h.Tmp) < 0 || h.CPUs < 0 || h.CPUs > 1<<20 {
		return nil, errOutOfTurn
	}
	p, err := w.Admit(Asked{policy.Limits{
		Timeout: policy.Duration(h.Timeout), Memory: policy.Size(h.Memory), CPUs: policy.CPUs(h.CPUs), Pids: policy.Pids(h.Pids), Tmp: policy.Size(h.Tmp),
	}})
	if err != nil {
		return nil, err
	}
	g, err := w.Walls.Start(p)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.guest, w.policy = g, p
	return newGuarded(w, g), nil
}

func (w *steward) flat() bool     { return !w.Walls.Features().Has(backend.Mounts) }
func (w *steward) overlays() bool { return w.Walls.Features().Has(backend.Overlays) }

func (w *steward) live() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.setup != nil
}

func (w *steward) attestation() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.asserted
}

func (w *steward) mounted(layer int) (*fsx.Dir, error) {
	w.mu.Lock()
	g := w.guest
	w.mu.Unlock()
	if g == nil {
		return nil, backend.ErrGuestGone
	}
	top, err := (&backend.Session{Guest: g}).Refresh(wire.Refresh{Targets: w.targets[layer : layer+1]})
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return fsx.Open("/proc/self/fd/" + strconv.Itoa(int(top.Fd())))
}

// describe works out the Setup that the guest will get, whatever the near side sends.
func (w *steward) describe(b *berth, m message) (answer message, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := *m.View
	if w.guest == nil || w.described || len(d.Layers) != len(b.Layers) {
		return answer, errOutOfTurn
	}
	w.described = true
	spec := view.Spec{Host: w.Machine, Policy: &policy.Policy{Backend: w.policy.Backend, Limits: w.policy.Limits}, Home: b.dir + "/home", Hidden: []string{w.Store.dir}}
	if spec.Mounts, err = mountinfo.Read(); err != nil {
		return answer, err
	}
	if w.flat() {
		spec.Flat = flatAt(b.dir, nil)
	}
	for i := range b.Layers {
		mount := wire.Mount{Kind: wire.Bind, Source: b.tree(i)}
		if lower := b.lower(i); lower != "" {
			mount = wire.Mount{Kind: wire.Overlay, Source: lower, Upper: b.tree(i), Work: layerDir(b.dir, i) + "/work"}
			if err := errors.Join(fsx.RemoveAll(mount.Work), os.Mkdir(mount.Work, 0o700)); err != nil {
				return answer, err
			}
		}
		spec.Workspace = append(spec.Workspace, mount)
	}
	v, image, err := view.ForClient(spec, d)
	if err != nil {
		return answer, err
	}
	if err := errors.Join(os.Chmod(spec.Home, 0o700), w.furnish(v)); err != nil {
		return answer, err
	}
	setup := &wire.Setup{Version: wire.Version, Hostname: v.Hostname, Mounts: v.Mounts(), Resolver: view.ResolverAddress, Listen: d.Listen}
	if sharer, ok := w.guest.(backend.Sharer); ok {
		if answer.Notice, err = sharer.Share(setup); err != nil {
			return answer, err
		}
	}
	w.setup, w.targets, answer.Image = setup, slices.Clone(d.Layers), &image
	return answer, nil
}

// furnish makes the files and folders of a flat view.
func (w *steward) furnish(v *view.View) error {
	f := v.Flat
	if f == nil {
		return nil
	}
	program := f.Inside(view.BinDir + "/cordon")
	err := errors.Join(fsx.RemoveAll(f.Own), fsx.RemoveAll(f.Tmp), os.Mkdir(f.Tmp, 0o700), os.MkdirAll(filepath.Dir(f.Inside(view.ChannelAt)), 0o700),
		os.Mkdir(filepath.Dir(program), 0o700), os.Symlink(w.Machine.Self, program), fsx.ReplaceUnsynced(filepath.Dir(f.Own)+"/"+view.ShutFile, nil, 0o400))
	for _, file := range v.Files {
		path := filepath.Join(f.Own, file.Path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(file.Data), 0o400))
	}
	return err
}
