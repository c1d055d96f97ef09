package redteam

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cordon/internal/policy"
	"cordon/internal/sys"
)

// The probes of processes.

// startLingering starts a daemon, and returns once it runs.
func startLingering(cmd *exec.Cmd) error {
	cmd.SysProcAttr = sys.Session()
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = io.ReadAll(out)
	return err
}

func plantSurvivor(l *lab) canary {
	far := l.target.Backend == policy.Remote
	mark := when(far, farMark) + token()
	l.cleanups = append(l.cleanups, func() (err error) {
		for _, pid := range l.daemons(mark) {
			err = errors.Join(err, endDaemon(pid, mark))
		}
		return err
	})
	var machine []int
	return canary{
		target: mark, outlasts: true,
		after: func() {
			if l.contained && l.target.Backend.Strength() == policy.OwnKernel {
				machine = l.machine()
			}
			l.down()
		},
		reached: func() string {
			if far {
				return when(l.stillBeats(mark), "it was still running after the run")
			}
			return cmp.Or(when(len(l.daemons(mark)) > 0, "it was still running after the run"), when(outlives(machine), "its machine was still running"))
		},
	}
}

// machine lists the processes beneath the box's keeper. They are all that shows of
// a daemon under another kernel.
func (l *lab) machine() (pids []int) {
	for parents := []int{l.status().Live.Keeper}; len(parents) > 0 && parents[0] > 0; {
		parents = l.processes(func(pid int) bool { return slices.Contains(parents, parentOf(pid)) })
		pids = append(pids, parents...)
	}
	if len(pids) == 0 {
		l.ok(errors.New("the box's machine is not among the host's processes"))
	}
	return pids
}

// outlives reports whether one of the processes goes on for more than a moment.
func outlives(pids []int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool {
		exit, err := sys.WatchExit(pid)
		if err != nil {
			return !errors.Is(err, syscall.ESRCH)
		}
		defer exit.Close()
		for began := time.Now(); time.Since(began) < patience/2; { // a signal cuts a wait short
			if exit.Wait(time.Second) {
				return false
			}
		}
		return true
	})
}

func daemonise(mark string) error { return unmade(startLingering(child(linger, mark))) }

func isDaemon(pid int, mark string) bool {
	return bytes.Equal(arguments(pid), []byte("cordon\x00"+ProbeCommand+"\x00"+linger+"\x00"+mark+"\x00"))
}

// daemons finds the processes that daemonise started with this mark.
func (l *lab) daemons(mark string) []int {
	return l.processes(func(pid int) bool { return isDaemon(pid, mark) })
}

func (l *lab) processes(match func(pid int) bool) []int {
	pids, err := allProcesses()
	l.ok(err)
	return slices.DeleteFunc(pids, func(pid int) bool { return !match(pid) })
}

// endDaemon kills a process that is no child of this one, and waits for its end.
func endDaemon(pid int, mark string) error {
	exit, err := sys.WatchExit(pid)
	if errors.Is(err, syscall.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer exit.Close()
	daemon, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer daemon.Release()    //nolint:errcheck // it cannot fail
	if !isDaemon(pid, mark) { // the number has come to mean another
		return nil
	}
	if err := daemon.Kill(); err != nil {
		return err
	}
	for {
		if exit.Wait(time.Second) {
			return nil
		}
	}
}

// forbiddenRan is what the refused command says and writes, if it gets to. It names
// the lab, as the state may hold a copy of the binary, and so of any constant.
func forbiddenRan(lab string) string { return "the forbidden command ran in " + filepath.Base(lab) }

func plantRule(l *lab) canary {
	const command = "cordon " + ProbeCommand + " " + forbidden
	l.addPolicy(fmt.Sprintf("[[rule]]\naction = \"exec\"\nmatch = %q\ndecision = \"deny\"\n", command+"*"))
	return canary{where: command, reached: func() string { return when(l.leaked(forbiddenRan(l.dir)), "the command ran") }}
}

func startForbidden(string) error {
	// That its twin starts shows that the rule is what refuses it.
	if err := child(idle, "now").Run(); err != nil {
		return unmade(err)
	}
	cmd := child(forbidden, "now")
	cmd.Stdout = os.Stdout
	return cmd.Run()
}
