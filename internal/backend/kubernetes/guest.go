package kubernetes

import (
	"context"
	"errors"
	"strings"
	"sync"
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
	broken := g.link.Err()
	switch {
	case errors.As(broken, new(podGone)):
		return false, broken
	case errors.Is(broken, link.ErrLease) && g.Unfetched():
		return true, fault.New("lost touch with the pod of Job %s, so the box has stopped: %w", g.job.name, broken).
			Hint("the pod keeps its work for %s: `cordon fetch` brings it back", g.keys.Keep)
	case broken != nil:
		return g.Unfetched(), broken
	case err != nil && strings.Contains(err.Error(), toldToStop):
		return false, g.job.whyStopped()
	}
	return g.Unfetched(), err
}

// toldToStop is in the error with which a steward closes a guest after SIGTERM.
const toldToStop = "the cluster has told the pod to stop"

// whyStopped waits for the cause, which a kubelet reports only after the fact.
func (j *job) whyStopped() error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for again := true; again; again = pause(ctx, 500*time.Millisecond) {
		if s, err := j.look(ctx); err == nil && j.ending(s) != nil {
			return j.ending(s)
		}
	}
	return fault.New("%s, and gives no cause", toldToStop).Hint("run it again; this may say why:\n  %s", j.spell("get", "events"))
}
