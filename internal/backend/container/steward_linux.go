package container

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/backend/tunnel"
	"cordon/internal/guest"
	"cordon/internal/wire"
)

// Steward takes over in a container's first process, and returns in any other. It
// must be called on the main goroutine.
//
// The guest and the steward are one process, so that both are PID 1's: nothing in
// the box can signal it, and as it is not dumpable, nor trace it or open its files.
func Steward() {
	if !guest.IsContained() {
		return
	}
	// The container's stderr is read by the supervisor alone.
	fmt.Fprintln(os.Stderr, "cordon in the container:", steward())
	os.Exit(1)
}

// steward returns only if it fails.
func steward() error {
	// This process has the image's variables, which are not meant for it.
	runtime.GOMAXPROCS(clone.GuestProcessors)
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(math.MaxInt64)
	var q question
	if err := receive(os.Stdin, &q); err != nil {
		return err
	}
	if err := send(os.Stdout, lookAround(q)); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s, err := takeStreams()
	if err != nil {
		return err
	}
	go func() {
		socket := wire.NewUnix(pair[0])
		if tunnel.Serve(s, &inside{conn: wire.NewConn(socket), landlock: q.Landlock}) != nil {
			os.Exit(1)
		}
		os.Exit(0) // which ends all in the container
	}()
	guest.ServeContained(pair[1])
	return errors.New("the guest has ended")
}

func lookAround(q question) report {
	r := report{Version: wire.Version, Env: os.Environ(), Shell: "/bin/sh", Facts: factsOf("self")}
	if unix.Access("/bin/bash", unix.X_OK) == nil {
		r.Shell = "/bin/bash"
	}
	for _, target := range q.Targets {
		var st unix.Stat_t
		resolved, _ := filepath.EvalSymlinks(target)
		_ = unix.Stat(resolved, &st) // the supervisor refuses what it cannot recognise
		r.Places = append(r.Places, place{resolved, st.Ino, owner{int(st.Uid), int(st.Gid)}})
	}
	devices, _ := os.ReadDir("/dev")
	for _, d := range devices {
		r.Devices = append(r.Devices, d.Name())
	}
	// The kernel exempts its own root from RLIMIT_NPROC, and /proc belongs to that.
	var proc unix.Stat_t
	r.Facts.Unprivileged = unix.Stat("/proc", &proc) == nil && proc.Uid == nobody
	return r
}

// streams is the link to the supervisor.
type streams struct{ in, out *os.File }

func (s streams) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s streams) Write(p []byte) (int, error) { return s.out.Write(p) }
func (s streams) Close() error                { return errors.Join(s.in.Close(), s.out.Close()) }

// takeStreams moves the link to where no child inherits it, and leaves /dev/null in
// place of all three standard streams.
func takeStreams() (s streams, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return s, err
	}
	defer null.Close()
	for fd, file := range []**os.File{&s.in, &s.out} {
		moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return s, err
		}
		// So that waiting on it takes no thread.
		if err := unix.SetNonblock(moved, true); err != nil {
			return s, err
		}
		*file = os.NewFile(uintptr(moved), "link")
	}
	for fd := range 3 {
		err = errors.Join(err, unix.Dup3(int(null.Fd()), fd, 0))
	}
	return s, errors.Join(err, unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC))
}

// inside is the guest, as the steward in its own process sees it.
type inside struct {
	conn     *wire.Conn
	landlock bool
	tasks    int
}

func (g *inside) Conn() *wire.Conn             { return g.conn }
func (g *inside) Explain(f *wire.Failed) error { return f }
func (g *inside) MemoryKills() int             { return cgroupOf("self").MemoryKills() }

func (g *inside) Prepare(s *wire.Setup) []*os.File {
	if s.Landlock = g.landlock; s.Processes != 0 {
		g.tasks = s.Processes + ownTasks
	}
	return nil
}

func (g *inside) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers := backend.Layers{"landlock": backend.Waived}
	switch {
	case ready.LandlockABI > 0:
		layers["landlock"] = backend.Enforced
	case g.landlock:
		layers["landlock"] = backend.Unavailable
	}
	return layers, record(layers, confinement("1", g.tasks), backend.Enforced)
}

// Kill leaves the rest to Close, or to the supervisor: the container ends with them.
func (g *inside) Kill() {
	for began := time.Now(); unix.Kill(-1, unix.SIGKILL) == nil && time.Since(began) < time.Second; {
		time.Sleep(time.Millisecond)
	}
}

// Pause only counts. With no process, nothing can stir until the supervisor spawns one.
func (g *inside) Pause() (resume func(), count int, err error) {
	if unix.Kill(-1, 0) == nil { // unlike a walk of /proc, it cannot miss one that keeps forking
		count = max(len(processes())-1, 1)
	}
	return func() {}, count, nil
}

func (g *inside) Close() error { return nil }
