package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/text"
)

func every(ctx context.Context, period time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-time.After(period):
		}
	}
}

// watchRoster ends the links of clients that have been revoked.
func (s *server) watchRoster(ctx context.Context) {
	every(ctx, time.Second, func() {
		for _, l := range s.linesOf(func(t *tenant) bool {
			_, err := os.Stat(s.roster.clientPath(t.Key))
			return errors.Is(err, fs.ErrNotExist)
		}) {
			l.link.Abort(errors.New("its client has been revoked"))
		}
	})
}

// sweep drops what is old from every store, those of revoked clients too.
func (s *server) sweep(ctx context.Context) {
	every(ctx, min(max(s.Keep/4, time.Second), time.Hour), func() {
		_, _ = s.roster.Invitations() // which removes the expired
		stores, _ := os.ReadDir(s.roster.path("stores"))
		for _, e := range stores {
			store, err := carry.OpenStore(s.roster.path("stores", e.Name()), s.Quota)
			if err == nil {
				err = store.Sweep(s.Keep)
			}
			if err != nil {
				s.Log("cleaning up: %s", printable(err.Error()))
			}
		}
	})
}

// watchQuota stops a client's boxes when they have written past its quota, and so
// goes on while it has a link. Counting takes at most a twentieth of the time.
func (s *server) watchQuota(t *tenant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.watching {
		return
	}
	t.watching = true
	go func() {
		for pause := time.Second; s.stillWatching(t); {
			time.Sleep(pause)
			lines := slices.DeleteFunc(s.linesOf(func(other *tenant) bool { return other == t }), func(l *line) bool { return !l.running.Load() })
			if !t.uncounted.Swap(false) && len(lines) == 0 {
				continue
			}
			began := time.Now()
			over := s.overQuota(t)
			pause = max(time.Second, 20*time.Since(began))
			for _, l := range lines {
				if over && l.running.Load() {
					l.link.Abort(fmt.Errorf("its client's boxes have gone over the quota of %s", text.Size(s.Quota)))
				}
			}
		}
	}()
}

func (s *server) overQuota(t *tenant) bool {
	over := t.store.Used() > s.Quota
	t.over.Store(over)
	return over
}

// checkQuota refuses a box to a client that is still over, or each new one could
// write until the next count.
func (s *server) checkQuota(t *tenant) error {
	if t.over.Load() && s.overQuota(t) {
		return fault.New("your boxes there are over the quota of %s", text.Size(s.Quota)).Hint("remove some with `cordon rm`, or have the quota raised")
	}
	return nil
}

func (s *server) stillWatching(t *tenant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.watching = len(t.lines) > 0 || t.uncounted.Load()
	return t.watching
}
