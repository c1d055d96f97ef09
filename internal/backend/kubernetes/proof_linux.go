package kubernetes

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// A probe's status is probeRan, plus a bit for each way that was open.
const (
	openTCP = 1 << iota
	openUDP
	openChannel

	probeRan = 64
)

// probe tries the steward's own listeners.
func probe(port string) (status int) {
	for bit, to := range map[int][2]string{openTCP: {"tcp", "127.0.0.1:" + port}, openUDP: {"udp", "127.0.0.1:" + port}, openChannel: {"unix", socket}} {
		if conn, err := net.DialTimeout(to[0], to[1], patience); err == nil {
			status |= bit
			_ = conn.Close()
		}
	}
	return probeRan | status
}

// prove runs the probe without walls, where all must be open, and then in a box of its
// own, where nothing may be. A runtime can accept a filter and not apply it.
func (w *walls) prove(p *policy.Policy) error {
	canary, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer canary.Close()
	knocked := func(within time.Duration) bool {
		_ = canary.SetDeadline(time.Now().Add(within))
		conn, err := canary.Accept()
		return err == nil && conn.Close() == nil
	}
	argv := []string{w.self, probeArg, strconv.Itoa(int(canary.Addr().(*net.TCPAddr).AddrPort().Port()))} //nolint:forcetypeassert // it listens on TCP
	control := exec.Command(argv[0], argv[1:]...)
	if err := control.Run(); control.ProcessState.ExitCode() != probeRan|openTCP|openUDP|openChannel || !knocked(patience) {
		return fmt.Errorf("its probe does not connect even without walls, and so would prove nothing (%w)", err)
	}
	status, err := w.inABox(p, argv)
	switch {
	case err != nil:
		return err
	case knocked(time.Millisecond), status&probeRan != 0 && status != probeRan:
		return errors.New("a probe in a box got through")
	case status != probeRan:
		return fmt.Errorf("a probe in a box ended with status %d", status)
	}
	return nil
}

// inABox returns the status of a command that may read only its own program.
func (w *walls) inABox(p *policy.Policy, argv []string) (int, error) {
	g, err := w.Backend.Start(p)
	if err != nil {
		return 0, err
	}
	s := &backend.Session{Guest: g}
	defer s.Close()
	defer time.AfterFunc(patience, s.Kill).Stop()
	if _, err := s.SetUp(wire.Setup{Mounts: []wire.Mount{{Kind: wire.Bind, Source: argv[0], Target: argv[0]}}}); err != nil {
		return 0, err
	}
	null, err := os.OpenFile(os.DevNull, unix.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	run := s.NewRun()
	if err := run.Spawn(wire.Spawn{Path: argv[0], Argv: argv, Dir: "/", Approved: true}, []*os.File{null, null, null}); err != nil {
		return 0, err
	}
	exited, err := run.Wait(func(syscall.Signal) {})
	if exited.Signal != 0 {
		err = fmt.Errorf("a probe in a box was ended by signal %d, or did not finish in %s", exited.Signal, patience)
	}
	return exited.Code, err
}
