package box

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"cordon/internal/backend"
	"cordon/internal/backend/all"
	"cordon/internal/backend/native"
	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// walls returns the backend that the box's policy names.
func (b *Box) walls() backend.Backend { return all.In(b.Policy.Backend, b.Host.State, b.Root) }

func (b *Box) features() backend.Features { return all.Named(b.Policy.Backend).Features() }

// launchOwn is launch for the box's own runs.
func (b *Box) launchOwn() *launch {
	if b.Policy.Backend != policy.Native {
		go native.Dismiss()
	}
	return b.launch(b.Policy)
}

// Uncontained reports whether the box's policy gives a run no walls.
func (b *Box) Uncontained() bool { return !b.features().Has(backend.Walls) }

// need refuses what, unless the backend has the feature for it.
func (b *Box) need(feature backend.Features, what string) error {
	return b.features().Need(b.Policy.Backend, feature, what)
}

// checkBackend refuses a run of argv that asks for more than its backend can do.
func (b *Box) checkBackend(argv []string) error {
	p := b.Policy
	if err := cmp.Or(p.CheckRisk(), p.CheckWorker()); err != nil {
		return err
	}
	// Only Linux has overlays. Elsewhere such a backend is absent, and must say so
	// before the box's changes are laid out for it.
	if runtime.GOOS != "linux" && b.features().Has(backend.Overlays) {
		return b.walls().Look(p).Unavailable
	}
	if !b.Uncontained() {
		return cmp.Or(b.checkFar(), b.features().Check(p), b.checkFlat())
	}
	if err := p.CheckHost(); err != nil {
		return err
	}
	if err := b.features().Check(p); err != nil {
		return err
	}
	if name, flag := harness.NewApproving(p.Harnesses).Find(argv); flag != "" {
		return b.need(backend.Walls, fmt.Sprintf("%s, with which %s approves everything", flag, name))
	}
	profile, err := (&access{Box: b, argv: argv}).profile()
	switch {
	case err != nil:
		return err
	case p.YoloByFlag, p.Yolo && profile != nil:
		return b.need(backend.Walls, "--yolo (run.yolo)")
	case p.Harness != "" && profile != nil:
		return b.need(backend.Secrets, "the profile that --harness (run.harness) names")
	}
	return nil
}

// refuseJoining is what an uncontained run does in place of joining. As a join
// does, it fails with keeper.ErrAbsent if the box is not live.
func (b *Box) refuseJoining(argv []string) error {
	if err := b.checkBackend(argv); err != nil {
		return err
	}
	if state, err := b.Live(); state == nil && err == nil {
		return keeper.ErrAbsent
	}
	return fault.New("box %s is live, and a run on the %s backend shares a box with no other", b.Name, b.Policy.Backend).
		Hint("use another box with --box NAME, or end this one with `cordon down%s`", b.Name.Flag())
}

// errAlone is what a run is told that would join an uncontained one.
func (l *liveBox) errAlone() error {
	return fault.New("box %s is in use by an uncontained run on the %s backend, which no other may join", l.Name, l.Policy.Backend).
		Hint("use another box with --box NAME, wait for that run, or end it with `cordon down%s`", l.Name.Flag())
}

// openBare is open for a run with no walls. Of a gateway it has only the desk.
func (l *liveBox) openBare(viewed func()) error {
	if viewed != nil {
		viewed()
	}
	guest, err := l.started.take()
	if err != nil {
		return err
	}
	l.work = &workspace{Box: l.Box, mode: policy.Direct}
	l.sandbox = &sandbox{Session: &backend.Session{Guest: guest}, view: view.Bare(l.Host, l.Policy, l.Dir)}
	l.approving = harness.NewApproving(l.Policy.Harnesses)
	watch := watchFor(l.Policy)
	watch.Programs = append(watch.Programs, l.approving.Commands()...)
	if l.sandbox.Built, err = l.sandbox.SetUp(wire.Setup{Watch: watch}); err != nil {
		return err
	}
	if _, err := l.log(); err != nil {
		return err
	}
	l.watchDisk()
	if l.gateway, err = l.access.openGateway(l.sandbox, l.record, l.recordFor, l.fail); err != nil {
		return err
	}
	if !l.sandbox.Watched {
		l.Notify("an outer sandbox holds the seccomp listener, so the programs that the command starts are neither recorded nor judged")
	}
	return l.guardExecs()
}

// noWalls is the source of the verdict on a harness that is started, somewhere in
// an uncontained run, to approve everything.
const noWalls = "the host backend"

// decideCommand is the exec rules' verdict, unless no rule could allow the command.
func (x *execGuard) decideCommand(argv []string) policy.Verdict {
	if x.approving != nil {
		if name, flag := x.approving.Find(argv); flag != "" {
			return policy.Verdict{Decision: policy.Deny, Match: name + " " + flag, Source: noWalls}
		}
	}
	return x.gateway.decideExec(argv)
}

var errNoNetworkRules = errors.New("this run is uncontained: it reaches every host already")
