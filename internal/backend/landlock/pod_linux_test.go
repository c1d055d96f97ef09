package landlock

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel"
	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// As in a pod: behind a tunnel, with no view and no Landlock.
func TestSeccompAloneClosesTheNetwork(t *testing.T) {
	bash := testenv.Program(t, "bash")
	outside := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer outside.Close()
	reach := fmt.Sprintf("(: >/dev/tcp/127.0.0.1/%d) 2>/dev/null && echo reached", outside.Addr().(*net.TCPAddr).Port)

	near, far := net.Pipe()
	started := must(Backend{FilesWalled: true}.Start(must(policy.Merge("/project", "/home"))))
	served := make(chan error)
	go func() { served <- tunnel.Serve(far, started) }()
	s := &backend.Session{Guest: must(tunnel.Dial(near))}
	defer func() { _, _ = s.Close(), <-served }()
	built := must(s.SetUp(wire.Setup{Resolver: "127.0.0.53:53", Listen: []string{"127.0.0.1:18642"}}))
	defer built.Sockets.Close()
	if built.AnyClient || built.Layers["seccomp"] == "" || built.Layers["landlock"] != "" {
		t.Errorf("built %+v", built)
	}

	dir, run := t.TempDir(), s.NewRun()
	null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	script := "{ " + reach + "; kill -0 $PPID && echo signalled; echo hello >/dev/tcp/127.0.0.1/18642; } >said"
	if err := run.Spawn(wire.Spawn{Path: bash, Argv: []string{"bash", "-c", script}, Dir: dir}, []*os.File{null, null, null}); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, built.Sockets.Close).Stop()
	if got := must(io.ReadAll(must(built.Sockets.Listeners[0].Accept()))); string(got) != "hello\n" {
		t.Errorf("the gateway got %q", got)
	}
	must(run.Wait(func(syscall.Signal) {}))
	if said := must(os.ReadFile(dir + "/said")); len(said) > 0 {
		t.Errorf("the box said %q", said)
	}
	if said := must(exec.Command(bash, "-c", reach).Output()); !strings.Contains(string(said), "reached") {
		t.Error("the control did not connect")
	}
}
