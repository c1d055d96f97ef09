package approve

import (
	"bytes"
	"context"
	"encoding/json"
	"html"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

const (
	// busPatience bounds what a broken desktop adds to a refusal.
	busPatience = 10 * time.Second
	// commandGrace is how long a command may outlast its question.
	commandGrace = 2 * time.Second
	// shortSubject is as much as a notification or a prompt repeats.
	shortSubject = 200
)

// Notice is a question and where it was asked.
type Notice struct {
	Pending
	Project string `json:"project"`
	Box     string `json:"box"`
}

// Short is the subject cut to a few lines, with both of its ends.
func (p Pending) Short() string { return Shorten(p.Subject, shortSubject) }

// RunCommand runs the operator's command for a question, and waits for it. The
// question is JSON on its stdin and in variables, and never among its arguments.
func RunCommand(ctx context.Context, argv, environ []string, n Notice) error {
	input, err := json.Marshal(n)
	if err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(commandGrace, end) })()
	cmd := exec.CommandContext(life, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = "/", bytes.NewReader(append(input, '\n')), time.Second
	cmd.Env = slices.Concat(environ, []string{
		"CORDON_QUESTION_ID=" + n.ID, "CORDON_QUESTION_ACTION=" + n.Action, "CORDON_QUESTION_SUBJECT=" + n.Short(),
		"CORDON_QUESTION_PROJECT=" + n.Project, "CORDON_QUESTION_BOX=" + n.Box,
	})
	// A session of its own keeps it from the run's terminal.
	cmd.SysProcAttr = sys.Session()
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); life.Err() == nil {
		return err
	}
	return nil
}

// Desktop shows a question through the freedesktop.org notification service on
// the bus at address, and takes it down when ctx ends. It has no buttons: it
// may not show all of the subject.
func Desktop(ctx context.Context, address string, n Notice) (delivered bool) {
	if address == "" {
		return withoutBus(ctx, n)
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	impatient := time.AfterFunc(busPatience, end)
	defer impatient.Stop()
	defer context.AfterFunc(ctx, end)() // until it is delivered
	bus, err := dbus.Connect(address, dbus.WithContext(life))
	if err != nil {
		end()
		return false
	}
	const service = "org.freedesktop.Notifications"
	desktop := bus.Object(service, "/org/freedesktop/Notifications")
	// A body may hold markup, and a summary may not.
	body := html.EscapeString(n.Short()) + "\nTo answer, run `cordon approve` in " + html.EscapeString(n.Project)
	var shown uint32
	err = desktop.CallWithContext(life, service+".Notify", 0, "cordon", uint32(0), "dialog-question",
		"cordon: box "+n.Box+" asks about "+n.Action, body, []string{}, map[string]dbus.Variant{}, int32(0)).Store(&shown)
	if err != nil {
		end()
		return false
	}
	context.AfterFunc(ctx, func() {
		time.AfterFunc(busPatience, end)
		desktop.CallWithContext(life, service+".CloseNotification", 0, shown)
		end()
	})
	return true
}
