package box

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// An interruption waits for the user to give up on a run, and returns the signal
// that says how. It returns zero once the context has ended.
type interruption func(context.Context) syscall.Signal

// admitCommand applies the exec rules to the run's own command. The guest could
// not wait for the answer, as it can for any other.
func (r *run) admitCommand(interrupted interruption) (Ending, error) {
	c, p := r.command, r.gateway.execs.begin(r.id)
	r.undo = append(r.undo, func() { r.result.Commands = r.gateway.execs.finish(r.id) })
	e := wire.Exec{Program: c.program, Argv: c.argv}
	verdict, _ := r.gateway.execs.decide(e)
	if verdict.Decision == policy.Allow || !r.sandbox.Watched && !r.Uncontained() {
		return Ending{}, nil
	}

	ctx, cancel := context.WithCancel(r.life)
	defer cancel()
	if limit := time.Duration(c.limits.Timeout); limit != 0 {
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	signal := make(chan syscall.Signal, 1)
	go func() {
		signal <- interrupted(ctx)
		cancel()
	}()
	approved, refused := r.gateway.execs.judge(ctx, p, e)
	late := errors.Is(ctx.Err(), context.DeadlineExceeded)
	cancel()
	p.refused = nil // the error says it, and no process of the run has started
	switch sig := <-signal; {
	case r.cause() != nil:
		return refusal(r.cause())
	case sig != 0:
		return giveUp(128+int(sig), "ended by "+unix.SignalName(sig))
	case refused == nil:
		c.approved = approved
		return Ending{}, nil
	case late:
		return giveUp(StatusTimeout, "timed out after "+c.limits.Timeout.String())
	}
	return Ending{Code: StatusNotRunnable, Reason: "refused by policy"}, fault.New("%s", refused).Hint("%s", refused.Remedy)
}

const whileWaiting = " while it waited to start"

// giveUp ends a run whose command was still waiting.
func giveUp(code int, how string) (Ending, error) {
	return Ending{Code: code, Reason: how + whileWaiting}, fault.New("the command %s", how+whileWaiting)
}

func (e Ending) gaveUp() bool { return strings.HasSuffix(e.Reason, whileWaiting) }

// bySignal is the interruption of a run that is in this process.
func bySignal(signals func() <-chan os.Signal) interruption {
	return func(ctx context.Context) syscall.Signal {
		for {
			select {
			case <-ctx.Done():
				return 0
			case sig := <-signals():
				if number, ok := sig.(syscall.Signal); ok && isTerminating(sig) {
					return number
				}
			}
		}
	}
}

// hungUp is the interruption of a joined run. Its client says nothing before it
// is told to go on, so a read ends only if it has gone.
func (v *visit) hungUp(ctx context.Context) syscall.Signal {
	woken := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = v.conn.SetReadDeadline(time.Now())
		close(woken)
	})
	_, files, _ := v.conn.Receive()
	if wire.CloseAll(files); stop() {
		return syscall.SIGKILL
	}
	if <-woken; v.life.Err() == nil {
		_ = v.conn.SetReadDeadline(time.Time{})
	}
	return 0
}

// admitted waits for the keeper to take the run, which may mean a question. A
// signal that ends the wait ends the run.
func (j *joined) admitted(signals func() <-chan os.Signal) (keeper.Message, error) {
	ctx, cancel := context.WithCancel(context.Background())
	signal := make(chan syscall.Signal, 1)
	go func() {
		sig := bySignal(signals)(ctx) // to catch them takes about as long as the answer
		if sig != 0 {
			_ = j.Close()
		}
		signal <- sig
	}()
	m, err := j.firstAnswer(func(m keeper.Message) bool { return m.Joined != nil })
	cancel()
	if sig := <-signal; sig != 0 {
		end, err := giveUp(128+int(sig), "ended by "+unix.SignalName(sig))
		return failed(end, err), err
	}
	return m, err
}
