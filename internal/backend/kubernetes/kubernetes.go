// Package kubernetes runs each box as a Job, through the user's own kubectl.
//
// The pod's first process is cordon, the steward. It keeps the box's files and
// starts the landlock backend's guest, which closes the network whatever the cluster
// does. The supervisor reaches it by `kubectl exec` of a relay. Over that go TLS,
// between keys made for the Job; a link, which outlasts one exec; and package carry.
package kubernetes

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cordon/internal/backend"
	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/link"
	"cordon/internal/policy"
)

// Backend implements backend.Backend and carry.Backend.
type Backend struct {
	state  string
	notify func(string)
}

// In implements backend.Placed.
func (b Backend) In(state, _ string) backend.Backend {
	b.state = state
	return b
}

// Telling implements backend.Slow.
func (b Backend) Telling(notify func(string)) backend.Backend {
	b.notify = notify
	return b
}

func (b Backend) tell(progress string) {
	if b.notify != nil {
		b.notify(progress)
	}
}

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return carry.Features &^ backend.Mounts }

// Gaps is for backend.GapsOf.
func (Backend) Gaps() []backend.Gap { return []backend.Gap{backend.RealKeys} }

// check refuses what no cluster could give.
func check(p *policy.Policy, keys policy.KubernetesKeys) error {
	for _, d := range p.Demands() {
		if what := map[string]string{"limits.pids": "processes", "limits.tmp": "temporary files"}[d.Key]; what != "" {
			return fault.Usage("the kubernetes backend cannot limit a pod's %s (%s, %s)", what, d.Key, d.Source).
				Hint("leave that out; the kubelet's podPidsLimit bounds processes, and kubernetes.disk all files")
		}
	}
	switch lease := time.Duration(keys.Lease); {
	case keys.Image == "":
		return fault.Usage("the kubernetes backend needs an image, and takes none from a project").
			Hint("give --image NAME@sha256:DIGEST, or set kubernetes.image; deploy/kubernetes in cordon's source builds one")
	case !keys.Image.Pinned() && !policy.On(p.Config.Container.UnpinnedImage):
		return fault.Usage("the image %s is not pinned by a sha256 digest, so it could change unseen", keys.Image).
			Hint("give --image the name that this prints:\n  %s\nor waive the pin, on the record, with --unpinned-image", keys.Image.Resolver(policy.Podman))
	case p.WithoutLandlock:
		return fault.Usage("in a pod only Landlock keeps the box from cordon's own processes, so the kubernetes backend refuses --without-landlock").Hint("leave that out")
	case p.Limits.Timeout > keys.Deadline:
		return fault.Usage("a time limit of %s is longer than a Job may live, which is %s", p.Limits.Timeout, keys.Deadline).Hint("raise kubernetes.deadline")
	case lease < time.Second || lease > link.MaxLease:
		return fault.Usage("kubernetes.lease is %s, and must be from 1s to 24h", lease)
	}
	return nil
}

// Start returns once the steward has proved its walls and started a guest.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	keys := p.KubernetesKeys()
	if err := check(p, keys); err != nil {
		return nil, err
	}
	cluster, err := choose(p, keys)
	if err != nil {
		return nil, err
	}
	// Else a signal would end cordon, and leave a Job that waits for a node.
	ctx, stop := interruptible()
	defer stop()
	g := &guest{keys: keys}
	if g.slot, err = b.takeSlot(ctx, keys); err != nil {
		return nil, err
	}
	if g.job, err = newJob(b.state, cluster, p, keys.Deadline); err != nil {
		g.slot.Close()
		return nil, err
	}
	if err = g.start(ctx, p, b.tell); ctx.Err() != nil {
		err = errInterrupted
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

var errInterrupted = errors.New("interrupted before the pod was ready")

func interruptible() (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second signal does not wait for a cluster that is silent
	return ctx, stop
}

// Reach implements carry.Backend. A place is a Job's name.
func (b Backend) Reach(p *policy.Policy, place string) (io.ReadWriteCloser, error) {
	j, err := openJob(b.state, place, p)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s, err := j.look(ctx)
	if err != nil {
		return nil, err
	}
	if cause := j.ended(s); cause != nil {
		_ = j.remove() // else gc or its time to live will
		return nil, fault.New("%w: %w", carry.ErrLost, cause)
	}
	return j.dial(ctx, time.Duration(p.KubernetesKeys().Lease))
}

// Release implements carry.Backend.
func (b Backend) Release(p *policy.Policy, place string) error {
	j, err := openJob(b.state, place, p)
	if errors.Is(err, carry.ErrLost) {
		return nil
	} else if err != nil {
		return err
	}
	return j.remove()
}
