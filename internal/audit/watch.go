package audit

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// watch notes when a role last showed a sign of life. What is written to it counts as one.
type watch struct{ last atomic.Pointer[time.Time] }

func (w *watch) touch() { w.last.Store(new(time.Now())) }

func (w *watch) Write(p []byte) (int, error) {
	w.touch()
	return len(p), nil
}

// quietFor is zero before the first sign.
func (w *watch) quietFor() time.Duration {
	if last := w.last.Load(); last != nil {
		return time.Since(*last)
	}
	return 0
}

// tail keeps the end of a stream, to tell the operator why a run failed.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 300
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-keep):]...)
	t.kept = t.kept[max(0, len(t.kept)-keep):]
	return len(p), nil
}

func (t *tail) lastLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := strings.TrimSpace(string(t.kept))
	return strings.TrimSpace(s[strings.LastIndexByte(s, '\n')+1:])
}
