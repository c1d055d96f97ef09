package box

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/approve"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/secret"
	"cordon/internal/view"
)

// reminder is all that a run's own terminal is told. The box could print the
// same, so it names no question.
const reminder = "an action waits for approval; run `cordon approve` in another terminal"

// Approvals returns the answers that hold always, for every box of the project.
func (p *Project) Approvals() *approve.Store {
	return &approve.Store{Dir: p.entryIn(approvalsDir)}
}

// NewDesk returns a desk that asks as the box's policy says.
func (b *Box) NewDesk(record func(run string, e journal.Event) error, redact func(string) string) *approve.Desk {
	keys, store := b.Policy.Config.Approvals, b.Approvals()
	return approve.NewDesk(approve.Config{
		Record: record, Redact: redact, Store: store, Tell: b.tell,
		Untold:  func() { b.Notify(reminder) },
		Timeout: time.Duration(keys.Timeout), Attended: keys.Timeout != 0 || len(b.notifyCommand()) > 0,
		Listening: func() bool { return store.Listening(string(b.Name)) },
	})
}

// OpenDesk is NewDesk for a process that has no sandbox. It makes the box if
// need be, and `cordon approve` finds the questions until done is called.
func (b *Box) OpenDesk(redact func(string) string) (desk *approve.Desk, done func() error, err error) {
	if err := b.create(); err != nil {
		return nil, nil, err
	}
	log, err := b.OpenLog()
	if err != nil {
		return nil, nil, err
	}
	desk = b.NewDesk(log.Append, redact)
	server, err := control.ListenDesk(b.Path, desk)
	if err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	return desk, func() error {
		err := server.Close()
		desk.Close()
		return errors.Join(err, log.Close())
	}, nil
}

func (b *Box) notifyCommand() []string {
	if argv := b.Policy.Config.Approvals.Notify; argv != nil {
		return *argv
	}
	return nil
}

// notifier returns the operator's command with its program found, if there is
// one. It runs on the host, so no repository or box may be able to change it.
func (b *Box) notifier() ([]string, error) {
	argv := b.notifyCommand()
	if len(argv) == 0 {
		return nil, nil
	}
	program := argv[0]
	if rest, ok := strings.CutPrefix(program, "~/"); ok {
		program = filepath.Join(b.Host.Home, rest)
	}
	program, err := exec.LookPath(program)
	if err != nil || !filepath.IsAbs(program) {
		return nil, fault.Usage("approvals.notify: cannot run %q", argv[0]).
			Hint(`name a program on PATH or by its full path, and each argument apart: ["notify-me", "--urgent"]`)
	}
	if place := view.Exposed(program, b.Root, b.Policy.Write); place != "" {
		return nil, fault.Usage("approvals.notify: %s lies in %s, which is not trusted", program, place).Hint("move it out of there")
	}
	return append([]string{program}, argv[1:]...), nil
}

// tell announces a question with the operator's command, or else on the desktop.
func (b *Box) tell(ctx context.Context, q approve.Pending) bool {
	n := approve.Notice{Pending: q, Project: b.Root, Box: string(b.Name)}
	argv, err := b.notifier()
	if err == nil && argv == nil {
		return approve.Desktop(ctx, secret.BusAddress(b.Host.Getenv), n)
	} else if err == nil {
		var env []string
		if env, err = view.HostEnviron(b.HostEnviron(), filepath.Base(argv[0]), b.Root, b.Policy.Write); err == nil {
			err = approve.RunCommand(ctx, argv, env, n)
		}
	}
	if err != nil {
		b.Notify("approvals.notify failed: " + err.Error())
	}
	return err == nil
}

// forgetAnswers ends what held for a run that has left. What held for the box's
// network and secrets ends with the last of its runs, or with its Session.
func (l *liveBox) forgetAnswers(r *run) {
	l.mu.Lock()
	last := len(l.runs) == 0 && l.hosted == nil
	l.mu.Unlock()
	switch {
	case l.gateway == nil:
	case last:
		l.gateway.desk.Forget(r.id, "")
	default:
		l.gateway.desk.Forget(r.id)
	}
}

// Questions implements control.Desk.
func (g *gateway) Questions() []approve.Pending {
	if g.above != nil { // which lists them
		return nil
	}
	return g.desk.Questions()
}

// Answer implements control.Desk.
func (g *gateway) Answer(digest string, allowed bool, scope approve.Scope) error {
	return g.desk.Answer(digest, allowed, scope)
}

// checkApprovals refuses at the start what would fail at the first question.
func (a *access) checkApprovals() error {
	if _, err := a.notifier(); err != nil {
		return err
	}
	return a.refuseRuledExposure()
}
