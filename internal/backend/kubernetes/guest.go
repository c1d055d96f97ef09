package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/link"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// guest is a box in a pod.
type guest struct {
	*carry.Guest
	keys policy.KubernetesKeys
	slot *fsx.Dir
	job  *job
	made bool // the Job is known to exist
	pod  *object
	link *link.Link

	told    atomic.Bool // Ended has given the cause, so Close need not
	closing sync.Once
	closed  error
}

func (g *guest) start(ctx context.Context, p *policy.Policy, tell func(string)) error {
	j := g.job
	m, err := j.manifest(p, g.keys)
	if err != nil {
		return err
	}
	if err := j.create(m); errors.Is(err, errRefused) || errors.Is(err, errUnasked) {
		return errors.Join(err, j.forget())
	} else if err != nil {
		_ = j.remove() // it may have been made all the same; failing this, gc has the record
		return err
	}
	g.made = true
	if g.pod, err = j.await(ctx, m.Spec.Template.Spec, g.keys.Wait, tell); err != nil {
		return err
	}
	j.Pod = g.pod.Metadata.Name
	meeting, cancel := context.WithTimeout(ctx, max(time.Duration(g.keys.Wait), patience))
	defer cancel()
	if g.link, err = j.dial(meeting, time.Duration(g.keys.Lease)); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { g.link.Abort(errInterrupted) })()
	if err := j.save(); err != nil {
		return err
	}
	if g.Guest, err = carry.Dial(g.link, p, j.name); err != nil && g.link.Err() != nil {
		return g.link.Err()
	}
	return err
}

// Measure adds what the admitted pod has, which is the API server's word.
func (g *guest) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers, err := g.Guest.Measure(ready)
	if err != nil {
		return nil, err
	}
	for _, needed := range []string{"landlock", "seccomp", networkLayer} {
		if layers[needed] != backend.Reported {
			return nil, fault.New("the pod's steward does not report its %s in force, so nothing was run", strings.ReplaceAll(needed, "_", " ")).Hint("%s", imageHint)
		}
	}
	for _, layer := range []string{"restricted_pod", "memory_limit", "cpu_limit", "disk_limit"} {
		layers[layer] = backend.Reported
	}
	if g.keys.RuntimeClass != "" {
		layers["runtime_class"] = backend.Reported
	}
	return layers, nil
}

// Image says what the node runs, for the log.
func (g *guest) Image() backend.Booted {
	_, id := g.pod.box()
	return backend.Booted{Engine: string(policy.Kubernetes), Image: string(g.keys.Image), ID: plain(id)}
}

// Ended adds why the pod, or the link to it, has ended.
func (g *guest) Ended(cause error) error {
	if !errors.Is(cause, backend.ErrGuestGone) {
		return cause
	}
	why := g.broken()
	if why == nil { // a pod that is told to stop ends its box first
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second) // the rest of its grace is for the fetch
		defer cancel()
		why = g.job.whyEnding(ctx)
	}
	if why == nil {
		return cause
	}
	g.told.Store(true)
	return fmt.Errorf("%w: %w", cause, why)
}

// Lost reports whether the pod has ended, and its files have gone with it.
func (g *guest) Lost() bool { return errors.As(g.link.Err(), new(podGone)) }

// broken says why the link has failed, if it has.
func (g *guest) broken() error {
	err := g.link.Err()
	if errors.Is(err, link.ErrLease) && g.Unfetched() {
		return fmt.Errorf("lost touch with the pod of Job %s, which stops the box and keeps its work for %s: %w", g.job.name, g.keys.Keep, err)
	}
	return err
}

// Close deletes the Job, unless its pod has work that has not come back. If the
// cluster ended the box, the error says why.
func (g *guest) Close() error {
	g.closing.Do(func() {
		defer g.slot.Close()
		defer g.job.lock.Close()
		var keep bool
		if g.Guest != nil {
			keep, g.closed = g.end()
		}
		if g.link != nil {
			g.link.Abort(errors.New("the box has been closed"))
		}
		if g.made && !keep {
			g.closed = errors.Join(g.closed, g.job.remove())
		}
	})
	return g.closed
}

func (g *guest) end() (keep bool, err error) {
	err = g.Guest.Close()
	stopped := err != nil && strings.Contains(err.Error(), toldToStop)
	keep = g.Unfetched() && !g.Lost() && !stopped
	switch broken := g.broken(); {
	case g.told.Load():
		return keep, nil
	case broken != nil:
		return keep, broken
	case stopped:
		return keep, g.job.whyStopped()
	}
	return keep, err
}

// toldToStop is in the error with which a steward closes a guest after SIGTERM.
const toldToStop = "the cluster has told the pod to stop"

// whyEnding returns the cause if the cluster says that it is taking the pod away.
func (j *job) whyEnding(ctx context.Context) error {
	if s, err := j.look(ctx); err == nil {
		return j.ending(s)
	}
	return nil
}

// whyStopped waits for the cause, which a kubelet reports only after the fact.
func (j *job) whyStopped() error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for again := true; again; again = pause(ctx, 500*time.Millisecond) {
		if cause := j.whyEnding(ctx); cause != nil {
			return cause
		}
	}
	return fault.New("%s, and gives no cause", toldToStop).Hint("run it again; this may say why:\n  %s", j.spell("get", "events"))
}
