package guest

import (
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

func (g *guest) startLeader(r *run, s *wire.Spawn, streams []uintptr) (err error) {
	report := func(m wire.Message) {
		g.runs.Lock()
		defer g.runs.Unlock()
		g.report(r, m)
	}
	r.leader, err = newLeader(g.mender.forkFor(s), "/proc/self/exe", r.terminal, s, streams, report, func() { g.end(r.id, 0) })
	return err
}

func socketpair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// stepUp keeps the leader's descriptors from the command.
func stepUp() {
	_ = unix.CloseRange(controlFD, leaderStreams+2, unix.CLOSE_RANGE_CLOEXEC)
	startThreads(2) // for the signals and a spare, before the command can use them up
}

// stepBack leaves the streams and the signals to the command.
func stepBack() {
	ignoreTerminal()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_ = unix.CloseRange(leaderStreams, leaderStreams+2, 0)
}
