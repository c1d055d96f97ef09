package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// pause reports whether a time has passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// takeSlot waits until this installation has fewer live Jobs than it may. A slot is
// a lock, so a supervisor that dies gives its own up.
func (b Backend) takeSlot(ctx context.Context, keys policy.KubernetesKeys) (*fsx.Dir, error) {
	taken := "you have " + text.Count(int(keys.MaxJobs), "Job") + " already (kubernetes.max_jobs)"
	for began, told := time.Now(), false; ; told = true {
		for n := range int(keys.MaxJobs) {
			path := filepath.Join(b.state, ownDir, "slots", strconv.Itoa(n))
			if err := os.MkdirAll(path, 0o700); err != nil {
				return nil, err
			}
			slot, err := fsx.Open(path)
			if err != nil {
				return nil, err
			}
			if err = slot.TryLock(); err == nil {
				return slot, nil
			}
			if slot.Close(); !errors.Is(err, unix.EWOULDBLOCK) {
				return nil, err
			}
		}
		if time.Since(began) > time.Duration(keys.Wait) {
			return nil, fault.New("no turn came in %s: %s", keys.Wait, taken).Hint("raise kubernetes.max_jobs or kubernetes.wait, or end a warm box with `cordon down -b NAME`")
		}
		if !told {
			b.tell("waiting for a turn: " + taken)
		}
		if !pause(ctx, 200*time.Millisecond) {
			return nil, errInterrupted
		}
	}
}

// await returns the pod once its container runs. It judges the pod at each sight,
// so one that has been weakened is refused before anything is sent to it.
func (j *job) await(ctx context.Context, asked podSpec, wait policy.Duration, tell func(string)) (*object, error) {
	const quiet, again = 2 * time.Second, 30 * time.Second
	began := time.Now()
	var told time.Time
	var last string
	for gap := 50 * time.Millisecond; pause(ctx, gap); gap = min(gap*3/2, 2*time.Second) {
		late := time.Since(began) > time.Duration(wait)
		s, err := j.look(ctx)
		if err != nil && (late || errors.Is(err, errRefused)) {
			return nil, err
		}
		var d delay
		if err != nil {
			d.why = err.Error()
		} else if err := cmp.Or(j.judge(asked, s.pod), j.ended(s)); err != nil {
			return nil, err
		} else if s.running() {
			return s.pod, nil
		} else if d = j.delayOf(s.pod); d.why == "" && (late || time.Since(began) > quiet/2) {
			d = j.delayIn(j.events(ctx, cmp.Or(s.pod, s.job)))
		}
		if d.why == "" {
			d.why = map[bool]string{true: "the cluster has not made it yet", false: "the node has not started it yet"}[s.pod == nil]
		}
		switch fix := cmp.Or(d.fix, "raise kubernetes.wait; this may say more:\n  "+j.spell("get", "events")); {
		case d.final:
			return nil, fault.New("the pod cannot start: %s", d.why).Hint("%s", fix)
		case late:
			return nil, fault.New("the pod is still pending after %s: %s", wait, d.why).Hint("%s", fix)
		case time.Since(began) > quiet && (d.why != last && time.Since(told) > quiet || time.Since(told) > again):
			tell("waiting for the pod of Job " + j.name + ": " + d.why)
			last, told = d.why, time.Now()
		}
	}
	return nil, errInterrupted
}

func (s sight) running() bool {
	if s.pod == nil {
		return false
	}
	box, _ := s.pod.box()
	return box.Running != nil
}

func (j *job) judge(asked podSpec, pod *object) error {
	if pod == nil {
		return nil
	}
	if ways := weakened(asked, pod); ways != nil {
		return fault.New("the cluster has weakened the pod, so nothing was sent to it: it has %s", strings.Join(ways, ", and ")).
			Hint("exempt the namespace %s from the webhook or policy that does that; this lists the webhooks:\n  kubectl get mutatingwebhookconfigurations", j.Namespace)
	}
	if !isName(pod.Metadata.Name) {
		return fault.New("the cluster gives the pod a name that is none: %s", plain(pod.Metadata.Name))
	}
	return nil
}
