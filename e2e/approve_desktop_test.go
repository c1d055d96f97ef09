//go:build linux

package e2e

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"cordon/internal/testenv"
)

// desktop is a notification service.
type desktop struct{ shown, closed chan string }

func (d desktop) Notify(_ string, _ uint32, _, summary, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	d.shown <- summary + "\n" + body
	return 7, nil
}

func (d desktop) CloseNotification(id uint32) *dbus.Error {
	if id == 7 {
		d.closed <- ""
	}
	return nil
}

func TestADesktopNotificationIsSomebodyToAsk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, os.Geteuid(), os.Getegid())
	w.dir = w.home + "/src/<b>"
	w.mkdir(w.dir)
	s := askingSite(w, askUnlisted)
	// The bus has no service directories, so it starts nothing of the machine's.
	address := "unix:path=" + w.root + "/bus"
	w.write(w.root+"/bus.conf", `<busconfig><listen>`+address+`</listen><policy context="default">
		<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`)
	daemon := w.command(testenv.Program(t, "dbus-daemon"), "--config-file", w.root+"/bus.conf", "--print-address")
	out, err := daemon.StdoutPipe()
	must(t, err)
	must(t, daemon.Start())
	t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	w.setenv("DBUS_SESSION_BUS_ADDRESS", address)
	w.box(tryURL+`try $URL`, s.known()...).prints("refused\n").says("nobody to ask")

	bus, err := dbus.Connect(address)
	must(t, err)
	defer bus.Close()
	const service = "org.freedesktop.Notifications"
	d := desktop{make(chan string, 1), make(chan string, 1)}
	must(t, bus.Export(d, "/org/freedesktop/Notifications", service))
	_, err = bus.RequestName(service, 0)
	must(t, err)
	run := w.start(tryURL+`echo ready; try $URL; read x`, s.known()...)
	q := w.nextQuestion(s.host, 1)
	if shown := <-d.shown; !strings.Contains(shown, s.host) || !strings.Contains(shown, "/src/&lt;b&gt;") {
		t.Errorf("it shows %q", shown)
	}
	w.cordon("approve", q.ID).ok()
	eventually(t, "the notification closed", func() bool { return len(d.closed) == 1 })
	run.finish().ok().prints("served\n")
}
