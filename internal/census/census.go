//go:build unix

// Package census finds the processes of a box where no namespace, cgroup or
// subreaper holds them together, by asking of each process on the machine.
package census

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Kind is what a process is to a box.
type Kind int

// The kinds. The zero one is never signalled.
const (
	Stranger Kind = iota
	Member
	Ended
)

// Test says what a process is. It is never asked about the caller or process 1.
type Test func(pid int) Kind

// round signals each member once. It is calm if it shows that there was none when
// the list was made: one that has ended since the round before may have forked first.
func (test Test) round(sig unix.Signal, before map[int]bool) (members int, ended map[int]bool, calm bool, err error) {
	pids, err := All()
	ended, calm = map[int]bool{}, err == nil
	self := os.Getpid()
	for _, pid := range pids {
		if pid <= 1 || pid == self {
			continue
		}
		switch test(pid) {
		case Member:
			_ = unix.Kill(pid, sig) // it may have ended meanwhile
			members, calm = members+1, false
		case Ended:
			ended[pid], calm = true, calm && before[pid]
		case Stranger:
		}
	}
	return members, ended, calm, err
}

// Signal sends each member a signal, and counts them.
func (test Test) Signal(sig unix.Signal) (members int, err error) {
	members, _, _, err = test.round(sig, nil)
	return members, err
}

// ErrRestless says that processes kept coming and going until time was up.
var ErrRestless = errors.New("the box's processes did not all end")

// Empty reports whether there is certainly no member.
func (test Test) Empty(patience time.Duration) (bool, error) {
	var ended map[int]bool
	for began := time.Now(); time.Since(began) < patience; {
		members, now, calm, err := test.round(0, ended)
		if ended = now; calm || members > 0 || err != nil {
			return calm, err
		}
	}
	return false, ErrRestless
}

// End returns when there is no member. Those that outlast the grace are killed.
func (test Test) End(grace, patience time.Duration) error {
	var ended map[int]bool
	for began := time.Now(); time.Since(began) < grace+patience; {
		var sig unix.Signal // which only asks who is there
		if time.Since(began) >= grace {
			sig = unix.SIGKILL
		}
		members, now, calm, err := test.round(sig, ended)
		if ended = now; calm || err != nil {
			return err
		}
		if members > 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	return ErrRestless
}
