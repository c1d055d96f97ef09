package box

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/harness"
	"cordon/internal/inputs"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// farSide is a workspace's link to a guest on another machine. To the rest of the
// package such a workspace is a copy: pushed as a run starts, and fetched into the
// upper layers once nothing runs in it.
type farSide struct {
	account *carry.Account
	line    *carry.Line // nil until the guest has been reached
}

func (b *Box) account() (*carry.Account, error) {
	return carry.OpenAccount(filepath.Join(b.data, "far"))
}

// checkFar refuses what needs the guest to be on this machine, or would send it a secret.
func (b *Box) checkFar() error {
	p := b.Policy
	if !p.Backend.Far() {
		return nil
	}
	for _, d := range p.Demands() {
		why := "it needs the box to be on this machine"
		switch d.Key {
		case "files.read":
			if len(p.Read) == 0 {
				continue
			}
		case "files.write":
			if len(p.Write) == 0 {
				continue
			}
		case "network.host_socket":
			if len(p.HostSockets) == 0 {
				continue
			}
		case "prep", "volumes":
		case "secrets.expose":
			if why = "no secret is sent to another machine; bind it to a host with --secret"; len(p.Exposed) == 0 {
				continue
			}
		default:
			continue
		}
		return fault.Usage("the %s backend refuses %s (%s): %s", p.Backend, d.Key, d.Source, why).
			Hint("use --backend native, or leave that out; --policy FILE stands in for your config.toml")
	}
	return nil
}

// keepKeysHere refuses a variable that would take a secret to another machine.
func (a *access) keepKeysHere() error {
	for _, variable := range a.Policy.Env {
		name, _, _ := strings.Cut(string(variable), "=")
		value, _ := a.Policy.Passes(name, a.Host.Getenv)
		standsIn := a.extra.Env[name] != "" && !strings.Contains(a.extra.Env[name], value) || a.setup != nil && slices.Contains(a.setup.Env, name+"="+value)
		if a.Policy.Backend.Far() && !standsIn && a.vault.Redact(value) != value {
			return errKeyWouldLeave("the "+string(a.Policy.Backend)+" backend", name)
		}
	}
	return nil
}

// keepKeysHere does so for what a command has beyond the variables that its box came up with.
func (c *command) keepKeysHere() error {
	for _, variable := range c.env {
		if name, value, _ := strings.Cut(variable, "="); c.view.Far && !slices.Contains(c.view.Env, variable) && c.redact(value) != value {
			return errKeyWouldLeave("this box", name)
		}
	}
	return nil
}

func errKeyWouldLeave(who, name string) error {
	return fault.Usage("%s refuses --env %s: it holds a secret, and none is sent to another machine", who, name).
		Hint("leave it out, or bind it to a host with --secret %s@HOST", name)
}

// waitingForWorker tells of the wait for a worker to answer. A pod tells of its own.
func (b *Box) waitingForWorker() (done func()) {
	if b.Waiting == nil || b.Policy.Backend != policy.Remote {
		return func() {}
	}
	return b.Waiting("waiting for the worker")
}

// reach opens the box on the machine where its guest has started.
func (w *workspace) reach(started *launch) error {
	if w.far == nil {
		return nil
	}
	guest, err := started.wait()
	if err != nil {
		return err
	}
	carried, ok := guest.(carry.Carried)
	if !ok {
		return fmt.Errorf("the %s backend's guest cannot be sent a project", w.Policy.Backend)
	}
	if w.far.line == carried.Line() {
		return nil
	}
	if w.far.line == nil { // the home here may hold logins from runs on this machine
		if err := fsx.RemoveAll(w.home()); err != nil {
			return err
		}
	}
	w.far.line = carried.Line()
	return w.far.account.Begin(w.far.line, w.Policy.Backend, w.Policy.Throwaway)
}

func (w *workspace) farSpec(e entry) view.Spec {
	s := view.Spec{
		Host: w.Host, Mounts: w.hostMounts, Policy: e.policy, Project: w.Root, Repo: w.Repo, Dir: e.dir, Extra: e.extra,
		Hidden: append(w.sealPaths(), w.hidden...), NoOverlay: w.refused, Flat: w.flat(),
	}
	for _, l := range w.layers {
		s.Workspace = append(s.Workspace, wire.Mount{Kind: wire.Bind, Target: l.lower, Source: l.lower, Writable: w.mode != policy.ReadOnly})
	}
	return s
}

// furnishFar sends the project and the description of the view, and returns that view.
func (w *workspace) furnishFar(e entry, started *launch) (*view.View, error) {
	if err := w.reach(started); err != nil {
		return nil, err
	}
	v, description, err := view.Afar(w.farSpec(e))
	if err != nil {
		return nil, err
	}
	sent := w.waiting(e, "sending the project")
	err = w.push(w.home())
	if sent(); err != nil {
		return nil, err
	}
	defer w.waiting(e, "starting the box")()
	description.Listen = flatAddresses(v.Flat, e.listen)
	image, notice, err := w.far.line.Describe(description)
	if v.Arrive(image, w.Host, e.dir, e.policy.Env); notice != "" {
		v.Warnings = append(v.Warnings, notice)
	}
	return v, err
}

// unsent says that no command has run on what was pushed.
func (f *farSide) unsent() error {
	if f == nil || f.line == nil {
		return nil
	}
	return f.account.Withdraw(f.line)
}

// masked lists all that a box on this machine would find masked.
func (w *workspace) masked() ([]string, error) {
	spec := w.farSpec(entry{policy: w.Policy, dir: w.Root})
	p := *w.Policy
	spec.Flat, spec.Policy, p.Read = nil, &p, nil
	v, err := view.Build(spec)
	if err != nil {
		return nil, err
	}
	paths := append(spec.Hidden, w.Host.State, w.Host.Config)
	for _, e := range v.Entries {
		if e.Kind == wire.Mask {
			paths = append(paths, e.Target)
		}
	}
	return paths, nil
}

func carriedLayers(layers []*layer, hidden []string) (carried []carry.Layer) {
	for _, l := range layers {
		carried = append(carried, carry.Layer{Lower: l.lower, Upper: l.upper, Hidden: beneath(l.lower, hidden...)})
	}
	return carried
}

// push brings the far side up to date. seed, if it exists, is laid over the home there.
func (w *workspace) push(seed string) error {
	masked, err := w.masked()
	if err != nil {
		return err
	}
	c := carry.Cargo{
		Layers: carriedLayers(w.layers, masked), Repo: w.Repo, Hashes: filepath.Join(w.Path, "carried-hashes"),
		Writable: w.mode != policy.ReadOnly, Copy: w.Policy.Copy || slices.ContainsFunc(w.layers, func(l *layer) bool { return slices.Contains(w.refused, l.lower) }),
	}
	c.Ignoring.Send = w.Policy.Config.Files.Send
	c.Ignoring.Excludes, c.Ignoring.Fold = git.ExcludeTexts(w.Repo)
	for i, l := range w.layers {
		c.Layers[i].Replace = w.replacements(l)
	}
	if _, err := os.Lstat(seed); err == nil {
		c.Seed = seed
	}
	var done func()
	w.far.account.Skipped, done = w.skipped("not sent")
	defer done()
	if err := w.far.account.Push(w.far.line, c); err != nil {
		return fmt.Errorf("cannot send the project: %w", err)
	}
	return nil
}

// fetch brings back what the box has changed. Nothing may run in it.
func (w *workspace) fetch() error {
	if w.far == nil || w.far.line == nil {
		return nil
	}
	return w.fetchOver(w.far.line, w.far.account, carriedLayers(w.layers, w.hidden))
}

func (b *Box) fetchOver(line *carry.Line, account *carry.Account, layers []carry.Layer) error {
	if !account.Unfetched {
		return nil
	}
	room, err := b.diskWatch().headroom()
	if err != nil {
		return err
	}
	var done func()
	account.Skipped, done = b.skipped("not brought back")
	defer done()
	return account.Fetch(line, layers, room)
}

// fetchLast is fetch for a box that is on its way down.
func (l *liveBox) fetchLast() error {
	if l.work.far == nil || l.sandbox == nil {
		return nil
	}
	if l.Waiting != nil {
		defer l.Waiting("fetching the changes")()
	}
	l.sandbox.Kill()
	err := l.work.fetch()
	if err == nil || l.Policy.Throwaway {
		return err
	}
	if g, ok := l.sandbox.Guest.(interface{ Lost() bool }); ok && g.Lost() && !l.work.far.account.Staged() {
		return errors.Join(errors.New("the changes that had not yet come back are lost; those that had are still pending"), l.work.far.account.GiveUp())
	}
	return l.errUnfetched(l.work.far.account, err)
}

// seedLive lays a harness's files over the home of a live box.
func (w *workspace) seedLive(setup *harness.Setup) error {
	if w.far == nil {
		return setup.Seed(w.home())
	}
	setup.SeenAt = w.flat().Inside(w.Root)
	if err := errors.Join(fsx.RemoveAll(w.home()), openHome(w.home()), setup.Seed(w.home())); err != nil {
		return err
	}
	return carry.Seed(w.far.line, w.home())
}

// farInputs is inputs.Find for the project as it was pushed.
func (w *workspace) farInputs(patterns []string) (files []inputs.File, err error) {
	for _, dir := range []string{w.layers[0].upper, w.layers[0].lower} {
		top, openErr := fsx.Open(dir)
		if openErr != nil {
			return nil, openErr
		}
		found, findErr := inputs.Find(top, patterns)
		top.Close()
		files, err = append(files, found...), errors.Join(err, findErr)
	}
	slices.SortStableFunc(files, func(a, b inputs.File) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b inputs.File) bool { return a.Path == b.Path }), err
}

func lowersOf(layers []*layer) (lowers []string) {
	for _, l := range layers {
		lowers = append(lowers, l.lower)
	}
	return lowers
}
