package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/output"
	"cordon/internal/policy"
)

const (
	// readyPatience is how long a service has to get ready, unless it says.
	readyPatience = policy.Duration(time.Minute)
	// The pause between two checks doubles from the first to the last.
	firstPause, lastPause = 10 * time.Millisecond, 500 * time.Millisecond
)

// service is one that has been started. The company's mu guards its description.
type service struct {
	keeper.Service
	capture output.Capture
	// life ends, with a cause, once the service has and its exit is in the log.
	life context.Context
	stop func()
}

// startServices starts each service that has not been, and waits until it is ready.
func (l *liveBox) startServices(ctx context.Context, n need) error {
	order, err := l.Policy.ServiceOrder()
	for _, name := range order {
		l.mu.Lock()
		i := slices.IndexFunc(l.services, func(s *service) bool { return s.Name == name })
		due := i < 0 || n.run == nil && l.services[i].State == keeper.Ended
		l.mu.Unlock()
		if !due {
			continue
		}
		if err := l.startService(ctx, name, n); err != nil {
			return err
		}
	}
	return err
}

func (l *liveBox) startService(ctx context.Context, name string, n need) error {
	def, refused := l.Policy.Config.Services[name], l.refusedSoFar().Refused
	r, err := l.hire(ctx, chore{journal.ForService, name, def.Run, def.Dir, def.Env, 0})
	if err != nil {
		return fmt.Errorf("service %s: %w", name, err)
	}
	s, started := l.launchService(r, name)
	limit := time.Duration(cmp.Or(def.Ready.Timeout, readyPatience))
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	select {
	case <-started:
		waited := sayIfSlow(n.note, fmt.Sprintf("waiting up to %s for service %s to be ready", policy.Duration(limit), name))
		err = l.awaitReady(waiting, name, def)
		waited()
	case <-s.life.Done():
	}

	l.mu.Lock()
	ended := s.State == keeper.Ended
	if err == nil && !ended {
		s.State = keeper.Ready
	}
	l.mu.Unlock()
	if err == nil && !ended {
		n.note("service " + name + " is ready")
		return nil
	}
	late := errors.Is(waiting.Err(), context.DeadlineExceeded)
	s.stop()
	<-s.life.Done()
	key := "ready"
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case ended:
		key = "run"
		err = fmt.Errorf("ended before it was ready: %w", context.Cause(s.life))
	case late:
		key = "ready, or raise its timeout"
		err = fmt.Errorf("was not ready after %s: %w", limit, err)
	default:
		err = fmt.Errorf("cannot be checked: %w", err)
	}
	return fault.New("service %s %w", name, err).Hint("%s%smend services.%s.%s", r.refusals(refused), l.lastOutput(&s.capture), name, key)
}

// launchService returns the service, and a channel that is closed if its command starts.
func (l *liveBox) launchService(r *run, name string) (*service, <-chan struct{}) {
	running, stop := context.WithCancel(context.Background())
	life, ended := context.WithCancelCause(context.Background())
	s := &service{life: life, stop: stop, Service: keeper.Service{
		Name: name, State: keeper.Starting, Run: r.id, Argv: l.access.redacted(r.command.argv), Since: r.began.UnixMilli(),
	}}
	l.mu.Lock()
	l.services = append(slices.DeleteFunc(l.services, func(old *service) bool { return old.Name == name }), s)
	l.mu.Unlock()
	started := make(chan struct{})
	go func() {
		defer stop()
		err := r.perform(running, io.Discard, &s.capture, func() { close(started) })
		logErr := r.dismiss()
		err = cmp.Or(err, logErr, errors.New("it "+r.result.how()))
		l.mu.Lock()
		wasReady := s.State == keeper.Ready
		s.State, s.Code, s.Reason = keeper.Ended, r.result.Code, l.access.vault.Redact(err.Error())
		l.mu.Unlock()
		if ended(err); wasReady && l.life.Err() == nil {
			l.Notify(fmt.Sprintf("service %s has ended: %s; `cordon up%s` starts it again", name, s.Reason, l.Name.Flag()))
		}
	}()
	return s, started
}

// awaitReady tries a service's check until it passes or ctx ends, and then
// returns why it last failed.
func (l *liveBox) awaitReady(ctx context.Context, name string, def *policy.Service) (err error) {
	check := func() error { return l.answers(ctx, def.Ready) }
	if def.Ready.Run != nil {
		// All its tries are one run in the log.
		r, hireErr := l.hire(ctx, chore{journal.ForCheck, name, def.Ready.Run, def.Dir, def.Env, 0})
		if hireErr != nil {
			return hireErr
		}
		defer func() { err = errors.Join(err, r.dismiss()) }()
		check = func() error {
			if err := r.perform(ctx, io.Discard, new(output.Capture), nil); err != nil || r.result.Code == 0 {
				return err
			}
			return errors.New("its check " + r.result.how())
		}
	}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		now := check()
		if now == nil {
			return nil
		}
		if err == nil || ctx.Err() == nil { // a try that was cut short says little
			err = now
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// answers tries a check of a port, on the box's own loopback.
func (l *liveBox) answers(ctx context.Context, ready policy.Readiness) error {
	if ready.Port == 0 {
		return nil
	}
	conn, err := l.sandbox.Dial(ctx, int(ready.Port))
	if err != nil {
		return err
	}
	defer conn.Close()
	if ready.HTTP == "" {
		return nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://localhost:%d%s", ready.Port, ready.HTTP), nil)
	if err != nil {
		return err
	}
	// A bare transport follows no redirect, so it reaches nothing but this connection.
	resp, err := (&http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}).RoundTrip(req)
	if err != nil {
		return fmt.Errorf("GET %s: %.200s", ready.HTTP, l.access.vault.Redact(err.Error()))
	}
	if _ = resp.Body.Close(); resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s gave status %d", ready.HTTP, resp.StatusCode)
	}
	return nil
}

// lastOutput has the last lines of each stream, redacted.
func (l *liveBox) lastOutput(c *output.Capture) (all string) {
	const mostLines, mostRunes = 15, 300
	for _, raw := range c.Raw() {
		lines := strings.Split(strings.TrimRight(l.access.vault.Redact(raw.Data), "\r\n"), "\n")
		all += "the end of its " + raw.Stream.String() + ":\n"
		for _, line := range lines[max(len(lines)-mostLines, 0):] {
			all += "  " + approve.Shorten(strings.TrimSuffix(line, "\r"), mostRunes) + "\n"
		}
	}
	return cmp.Or(all, "it wrote nothing\n")
}
