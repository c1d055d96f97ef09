package secret

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"cordon/internal/testenv"
)

// daemon runs a program until the test ends, with only env.
func daemon(t *testing.T, env []string, stdin, program string, args ...string) *bufio.Reader {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, testenv.Program(t, program), args...)
	cmd.Env, cmd.Stdin = env, strings.NewReader(stdin)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	return bufio.NewReader(out)
}

func TestARealKeyring(t *testing.T) {
	home := t.TempDir()
	// The bus has no service directories, so it starts nothing of the machine's.
	config := filepath.Join(home, "bus.conf")
	must(t, os.WriteFile(config, []byte(`<busconfig><listen>unix:path=`+home+`/bus</listen><policy context="default">
		<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`), 0o600))
	env := []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home, "DBUS_SESSION_BUS_ADDRESS=unix:path=" + home + "/bus"}
	_, err := daemon(t, env, "", "dbus-daemon", "--config-file", config, "--print-address").ReadString('\n')
	must(t, err)

	s := newStore(t, map[string]string{"XDG_RUNTIME_DIR": home})
	s.sets(t, "KEY", "with-no-service", InFile)

	daemon(t, env, "password", "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if kind, err := s.Set("KEY", "first-value", false); kind == InKeyring {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the keyring did not come up: %v", err)
		}
	}
	holds := func(want int) {
		t.Helper()
		var items []dbus.ObjectPath
		must(t, s.withKeyring(func(k *keyring) error {
			return k.call(servicePath, "Service.SearchItems", map[string]string{"application": "cordon"}).Store(&items, new([]dbus.ObjectPath))
		}))
		if len(items) != want {
			t.Errorf("the keyring has %d items, want %d", len(items), want)
		}
	}
	s.gives(t, "KEY", "first-value")
	s.sets(t, "KEY", value, InKeyring)
	s.sets(t, "BINARY", "\x00\xff\n", InKeyring)
	s.gives(t, "KEY", value)
	s.gives(t, "BINARY", "\x00\xff\n")
	holds(2)
	if data, err := os.ReadFile(s.Path()); err != nil || strings.Contains(string(data), `"value"`) {
		t.Errorf("the file has %s, %v", data, err)
	}
	must(t, s.Remove("BINARY"))
	holds(1)

	// This bus has no prompter, which the service takes for a dismissal.
	must(t, s.withKeyring(func(k *keyring) error {
		return k.call(servicePath, "Service.Lock", []dbus.ObjectPath{servicePath + "/collection/login"}).Err
	}))
	_, err = s.Lookup("KEY")
	wantError(t, err, "it is locked")
	_, err = s.Set("NEW", value, false)
	wantError(t, err, "unlock the keyring")
	_, err = s.Set("KEY", "in-the-file", true)
	wantError(t, err, "still in the keyring")
	s.gives(t, "KEY", "in-the-file")
}
