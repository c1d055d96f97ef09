package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"cordon/internal/backend/native"
	"cordon/internal/change"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// ErrNotLive is the error for a box that has no keeper.
var ErrNotLive = keeper.ErrAbsent

// Join runs a command in the box if that is live, and else fails with ErrNotLive.
// It leaves this process's signals alone, so any number may go on at once. When
// ctx ends, the run's processes are killed.
func (b *Box) Join(ctx context.Context, argv []string, streams console.Streams) (Result, error) {
	result, err := b.joinUntil(ctx, argv, streams, func() <-chan os.Signal { return nil })
	return result.failedWith(err), err
}

func (b *Box) join(argv []string, streams console.Streams, signals func() <-chan os.Signal) (Result, error) {
	return b.joinUntil(context.Background(), argv, streams, signals)
}

func (b *Box) joinUntil(ctx context.Context, argv []string, streams console.Streams, signals func() <-chan os.Signal) (result Result, err error) {
	if b.Uncontained() {
		return result, b.refuseJoining(argv)
	}
	p := b.Policy
	j, err := b.callKeeper(keeper.Message{Join: &keeper.Join{
		Argv: argv, Dir: b.Dir, Environ: b.Host.Environ, Env: b.withTask(p.Env), Timeout: p.Limits.Timeout,
		Yolo: p.Yolo, YoloByFlag: p.YoloByFlag, Quiet: p.Quiet, OnTerminal: streams.OnTerminal(), Asked: b.asking(), From: b.from,
		Within: policy.Shortest(b.within(), b.task.Timeout),
	}})
	if err != nil {
		return result, err
	}
	defer j.Close()
	j.stderr = streams.Err
	disarm := context.AfterFunc(ctx, func() { _ = j.Close() })
	m, err := j.admitted(signals)
	disarm()
	if err != nil {
		result.Ending, _ = unpack(m.Failed)
		return result, err
	}
	defer context.AfterFunc(ctx, j.stop)()
	go native.Dismiss()
	s := supervision{process: j, signals: signals(), limit: m.Joined.Timeout}
	streams.Capture = new(output.Capture)
	result.Ending, err = j.relay(ctx, &s, streams)
	defer wire.CloseAll(s.unfinished)
	finish := &keeper.Finish{Ending: pack(result.Ending, err), Output: streams.Capture.Raw()}
	m, _, doneErr := j.ask(keeper.Message{Finish: finish}, s.unfinished, func(m keeper.Message) bool { return m.Done != nil })
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if doneErr == nil {
		doneErr = errors.Join(m.Done.Error.Unpack(), readReport(m.Done, &result))
	} else if err != nil {
		doneErr = nil // it has the same cause
	}
	return result, errors.Join(err, doneErr)
}

// asking is the policy that the flags add up to.
func (b *Box) asking() keeper.Asked {
	asked := keeper.Asked{Insists: b.Insists, Harness: b.Policy.Harness, Guarded: b.Guarded, Setup: b.Policy.Config.Setup, Least: b.Policy.Least()}
	if b.Insists {
		asked.Settings = shared(b.Policy)
	} else {
		asked.Project = b.Policy.ProjectDigest()
	}
	return asked
}

// joined is a conversation with a box's keeper. It is a process.
type joined struct {
	*keeper.Client
	box    *Box
	stderr io.Writer // for what setup steps write; may be nil
}

// callKeeper sends the first message.
func (b *Box) callKeeper(m keeper.Message) (*joined, error) {
	c, err := keeper.Dial(b.Path)
	if err != nil {
		return nil, err
	}
	if c.Suspended() {
		err = fault.New("box %s is kept by a run that is suspended (process %d)", b.Name, c.PID).
			Hint("resume that with fg, or end it with `cordon down`; a box that `cordon up` keeps has no such run")
	} else {
		err = c.Begin(m)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return &joined{c, b, b.stderr}, nil
}

var errKeeperGone = errors.New("ended unexpectedly")

func (j *joined) gone() error {
	return fault.New("the keeper of box %s (process %d) %w, and the box with it", j.box.Name, j.PID, errKeeperGone).
		Hint("what the box has changed is kept, and the next run recovers it")
}

func (j *joined) firstAnswer(fits func(keeper.Message) bool) (keeper.Message, error) {
	m, _, err := j.expect(fits)
	if errors.Is(err, errKeeperGone) {
		err = keeper.ErrAbsent // and nothing has run
	}
	return m, err
}

func (j *joined) ask(request keeper.Message, files []*os.File, fits func(keeper.Message) bool) (keeper.Message, []*os.File, error) {
	if j.Send(request, files...) != nil {
		return keeper.Message{}, nil, j.gone()
	}
	return j.expect(fits)
}

func (j *joined) expect(fits func(keeper.Message) bool) (keeper.Message, []*os.File, error) {
	for {
		switch m, files, err := j.Receive(); {
		case err != nil:
			return m, nil, j.gone()
		case m.Note != nil:
			j.box.Notify(*m.Note)
		case m.Output != nil:
			_, _ = io.WriteString(cmp.Or(j.stderr, io.Discard), *m.Output)
		case m.Failed != nil && m.Failed.Error != nil:
			return m, nil, m.Failed.Error.Unpack()
		case fits(m):
			return m, files, nil
		default:
			wire.CloseAll(files)
			return m, nil, errors.New("the box's keeper answered out of turn")
		}
	}
}

func (j *joined) OpenTerminal() (*os.File, error) {
	_, files, err := j.ask(keeper.Message{OpenTerminal: &struct{}{}}, nil, func(m keeper.Message) bool { return m.Terminal != nil })
	return append(files, nil)[0], err
}

func (j *joined) spawn(onTerminal [3]bool, foreground bool, pipes []*os.File) (Ending, error) {
	request := keeper.Message{Spawn: &keeper.Spawn{OnTerminal: onTerminal, Foreground: foreground}}
	m, _, err := j.ask(request, pipes, func(m keeper.Message) bool { return m.Started != nil })
	end, _ := unpack(m.Failed)
	return end, err
}

func (j *joined) Signal(sig syscall.Signal, to wire.Audience) {
	if j.box.Guarded && sig == unix.SIGTERM && to == wire.Command {
		to = wire.Job // a harness ends a command by its process group
	}
	_ = j.Send(keeper.Message{Signal: &wire.Signal{Number: int(sig), To: to}})
}

// stop has the keeper kill the run, which then finishes as any other does. To hang
// up would kill it too, but leave the log without its output and the true cause.
func (j *joined) stop() {
	if j.Suspended() || j.SetDeadline(time.Now().Add(10*grace)) != nil || j.Send(keeper.Message{Stop: &struct{}{}}) != nil {
		_ = j.Close()
	}
}

func (j *joined) wait(stopped func(syscall.Signal)) (Ending, error) {
	for {
		m, _, err := j.expect(func(m keeper.Message) bool { return m.Stopped != nil || m.Ended != nil })
		switch {
		case err != nil:
			return refusal(err)
		case m.Ended != nil:
			return unpack(m.Ended)
		}
		stopped(syscall.Signal(m.Stopped.Signal))
	}
}

func (j *joined) freeze() (thaw func()) {
	j.Signal(unix.SIGSTOP, wire.Offspring)
	return func() { j.Signal(unix.SIGCONT, wire.Offspring) }
}

func pack(end Ending, err error) keeper.Ending {
	return keeper.Ending{Code: end.Code, Reason: end.Reason, ByLimit: end.ByLimit, Error: keeper.Pack(err)}
}

func unpack(end *keeper.Ending) (Ending, error) {
	if end == nil {
		return Ending{}, nil
	}
	return Ending{Code: end.Code, Reason: end.Reason, ByLimit: end.ByLimit}, end.Error.Unpack()
}

// readReport is the reverse of writeReport.
func readReport(done *keeper.Done, result *Result) error {
	p := &result.Pending
	p.Files, p.Unlisted = new(change.Set), done.Unlisted
	for _, c := range done.Changes {
		p.Files.Changes = append(p.Files.Changes, &change.Change{Path: c.Path, Status: change.Status(c.Status), Held: c.Held})
	}
	if done.Report == "" {
		return nil
	}
	end := result.Ending
	err := json.Unmarshal([]byte(done.Report), &report{result, &p.Git})
	result.Ending = end
	return err
}
