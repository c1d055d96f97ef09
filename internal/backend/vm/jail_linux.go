package vm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// The sockets that QEMU connects to. Only the jail has a name for them.
const (
	filesSocket   = "files"
	monitorSocket = "monitor"
	controlSocket = "control"
	tunnelSocket  = "tunnel"
)

func socketNames() []string { return []string{filesSocket, monitorSocket, controlSocket, tunnelSocket} }

func socketPath(name string) string { return jailSockets + "/" + name }

// jail is the native box, on the host, around QEMU and virtiofsd.
type jail struct {
	*backend.Session
	backend.Built
	pid     int
	console console
	// output is done when all that its programs have printed is in the console.
	output sync.WaitGroup
	// ended is closed when one of them has ended.
	ended chan struct{}
	end   func()
}

func newJail(p *policy.Policy) (*jail, error) {
	guest, err := native.Backend{}.Start(jailPolicy(p))
	if err != nil {
		return nil, err
	}
	j := &jail{Session: &backend.Session{Guest: guest}, ended: make(chan struct{})}
	j.end = sync.OnceFunc(func() { close(j.ended) })
	if process, ok := guest.(interface{ PID() int }); ok {
		j.pid = process.PID()
	}
	return j, nil
}

// build reports a refused overlay by its target in the view.
func (j *jail) build(mounts []wire.Mount) (err error) {
	setup := wire.Setup{Hostname: "cordon", Mounts: mounts, Export: shareDir, Resolver: view.ResolverAddress}
	for _, name := range socketNames() {
		setup.Listen = append(setup.Listen, socketPath(name))
	}
	j.Built, err = j.SetUp(setup)
	if failed, ok := errors.AsType[*wire.Failed](err); ok {
		failed.Overlays = inView(failed.Overlays)
	}
	return err
}

func inView(shared []string) (paths []string) {
	for _, path := range shared {
		paths = append(paths, strings.TrimPrefix(path, shareDir))
	}
	return paths
}

func (j *jail) listener(name string) net.Listener {
	return j.Sockets.Listeners[slices.Index(socketNames(), name)]
}

// serveFiles starts virtiofsd.
func (j *jail) serveFiles(s fileServer) error {
	socket, ok := j.listener(filesSocket).(*net.UnixListener)
	if !ok {
		return errors.New("the jail has no socket for virtiofsd")
	}
	listener, err := socket.File()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := errors.Join(socket.Close(), syscall.SetNonblock(int(listener.Fd()), false)); err != nil {
		return err
	}
	// The Rust one sheds capabilities only as root, and then cannot do without them.
	return j.start(wire.Spawn{Argv: s.argv(descriptorLimit()), Exports: true, Chroots: !s.rust || os.Geteuid() == 0}, listener)
}

// emulate starts QEMU, as an ordinary command of the box.
func (j *jail) emulate(argv []string) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	return j.start(wire.Spawn{Argv: argv}, null)
}

func (j *jail) start(s wire.Spawn, stdin *os.File) error {
	printed, prints, err := os.Pipe()
	if err != nil {
		return err
	}
	defer prints.Close()
	j.output.Go(func() {
		defer printed.Close()
		_, _ = io.Copy(&j.console, printed)
	})
	s.Path, s.Dir = s.Argv[0], "/"
	run := j.NewRun()
	if err := run.Spawn(s, []*os.File{stdin, prints, prints}); err != nil {
		return fmt.Errorf("starting %s: %w", s.Path, err)
	}
	go func() {
		exited, err := run.Wait(func(syscall.Signal) {})
		if err == nil && exited.Signal != 0 {
			fmt.Fprintf(&j.console, "\n%s was ended by %s\n", filepath.Base(s.Path), unix.SignalName(syscall.Signal(exited.Signal)))
		} else if err == nil && s.Exports { // it leaves when QEMU does, whose end says more
			time.Sleep(lastWords)
		}
		j.end()
	}()
	return nil
}

// lastWords is how long a jail is left to say how its programs ended.
const lastWords = time.Second

// awaitEnd is for a machine that has hung up, which need not mean that it has stopped.
func (j *jail) awaitEnd() {
	select {
	case <-j.ended:
	case <-time.After(lastWords):
	}
}

// lastLines ends the jail, and returns those of its console.
func (j *jail) lastLines() string {
	j.Kill()
	j.output.Wait()
	return j.console.lastLines()
}

// close returns when QEMU and virtiofsd have ended.
func (j *jail) close() error {
	if j.Sockets.Resolver != nil {
		_ = j.Clear(0) // which kills the whole jail if it fails
		j.Sockets.Close()
	}
	return j.Close()
}
