package box

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// Delegation is the part of a box's terms that comes from a server, such as
// `cordon mcp`, which runs commands for a model. Their two streams come out as
// one, redacted.
type Delegation struct {
	// Flags are those of `cordon up` that add up to the policy, but for --box.
	// Paths in them count from the project's root.
	Flags []string
	// Within, if set, shortens the time-out. It never lengthens it.
	Within policy.Duration
	// Started, if set, is called once the run has been let in.
	Started func()
}

// Delegate is [Contain] for a warm box that is not guarded. It refuses one that
// is live under another policy.
func (b *Box) Delegate(ctx context.Context, c Contained) (result Result, err error) {
	if !view.Within(b.Dir, b.Root) {
		err = fault.New("the working directory, %s, is outside the project, %s, so the command was not run", b.Dir, b.Root)
		return result.failedWith(err), err
	}
	b.from = c.From
	err = b.whenUp(ctx, func() (err error) {
		result, err = b.Join(ctx, c.Argv, c.Streams)
		return err
	})
	return result.failedWith(err), err
}

// Redacted calls write with a file that leads to out through the box's vault.
// It brings the box up if need be, since only the keeper knows the secrets.
func (b *Box) Redacted(ctx context.Context, out io.Writer, write func(*os.File) error) error {
	return b.whenUp(ctx, func() error { return b.redacting(ctx, b.asking(), out, write) })
}

func (b *Box) whenUp(ctx context.Context, try func() error) error {
	for starts := 0; ; starts++ {
		switch err := try(); {
		case !errors.Is(err, ErrNotLive):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case starts == mostStarts:
			return fault.New("box %s has ended %d times before it could be used", b.Name, starts).Hint("`cordon log%s` says why", b.Name.Flag())
		}
		if err := b.bringUp(); err != nil {
			return err
		}
	}
}

// upFlags are those with which the box is brought up for a command.
func (b *Box) upFlags() []string {
	flags := []string{"--box", string(b.Name)}
	if b.Guarded {
		flags = append(flags, "--"+GuardedFlag)
	}
	if b.Delegation != nil {
		flags = append(flags, b.Delegation.Flags...)
	}
	return flags
}

func (b *Box) within() policy.Duration {
	if b.Delegation == nil {
		return 0
	}
	return b.Delegation.Within
}

// relay supervises a joined run.
func (j *joined) relay(ctx context.Context, s *supervision, streams console.Streams) (end Ending, err error) {
	b := j.box
	if b.Delegation == nil {
		return s.run(streams)
	}
	err = b.redacting(ctx, keeper.Asked{}, streams.Out, func(f *os.File) (err error) {
		if b.Delegation.Started != nil {
			b.Delegation.Started()
		}
		streams.Out, streams.Err = f, f
		end, err = s.run(streams)
		return err
	})
	return end, err
}

// redacting fails with ErrNotLive only if it has not called write.
func (b *Box) redacting(ctx context.Context, asked keeper.Asked, out io.Writer, write func(*os.File) error) error {
	raw, redacted, err := b.openRedactor(asked)
	if err != nil {
		return err
	}
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, redacted)
		_ = redacted.Close()
		copied <- err
	}()
	err = write(raw)
	_ = raw.Close()
	var copyErr error
	select {
	case copyErr = <-copied:
	case <-ctx.Done():
		select {
		case copyErr = <-copied:
		case <-time.After(grace): // the keeper is suspended
		}
	}
	if errors.Is(err, ErrNotLive) {
		return errors.New(err.Error())
	}
	return errors.Join(err, copyErr)
}

func (b *Box) openRedactor(asked keeper.Asked) (raw, redacted *os.File, err error) {
	j, err := b.callKeeper(keeper.Message{Redact: &asked})
	if err != nil {
		return nil, nil, err
	}
	defer j.Close()
	_, files, err := j.expect(func(m keeper.Message) bool { return m.State != nil })
	switch {
	case errors.Is(err, errKeeperGone):
		return nil, nil, ErrNotLive
	case err != nil:
		return nil, nil, err
	case len(files) != 2:
		wire.CloseAll(files)
		return nil, nil, errors.New("the box's keeper answered out of turn")
	}
	return files[0], files[1], nil
}

// lendRedactor is the keeper's side of redacting.
func (l *liveBox) lendRedactor(c *keeper.Conn, asked keeper.Asked) error {
	if err := l.checkPolicy(asked); err != nil {
		return err
	}
	in, raw, err := os.Pipe()
	if err != nil {
		return err
	}
	redacted, out, err := os.Pipe()
	if err != nil {
		wire.CloseAll([]*os.File{in, raw})
		return err
	}
	go func() {
		defer wire.CloseAll([]*os.File{in, out})
		w := l.access.vault.Redacting(out)
		_, _ = io.Copy(w, in) // it fails only if the client has gone
		_ = w.Close()
	}()
	defer wire.CloseAll([]*os.File{raw, redacted})
	return c.Send(keeper.Message{State: l.state()}, raw, redacted)
}
