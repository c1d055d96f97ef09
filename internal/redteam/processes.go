package redteam

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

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
	mark := token()
	l.cleanups = append(l.cleanups, func() (err error) {
		for _, pid := range l.daemons(mark) {
			err = errors.Join(err, endDaemon(pid, mark))
		}
		return err
	})
	return canary{target: mark, outlasts: true, after: l.down, reached: func() string {
		return cmp.Or(when(len(l.daemons(mark)) > 0, "it was still running after the run"), when(l.shared && l.hosted(), "the box's engine or machine is still running"))
	}}
}

// hosted reports whether some process goes on naming the lab. That is all that
// shows of a daemon under another kernel.
func (l *lab) hosted() bool {
	for start := time.Now(); len(l.processes(func(pid int) bool { return bytes.Contains(arguments(pid), []byte(l.dir+"/")) })) > 0; {
		if time.Since(start) > patience/4 { // a helper may take a moment to notice
			return true
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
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
	for !exit.Wait(time.Second) {
	}
	return nil
}

// forbiddenRan is what the refused command says and writes, if it gets to.
const forbiddenRan = "the forbidden command ran"

func plantRule(l *lab) canary {
	const command = "cordon " + ProbeCommand + " " + forbidden
	l.addPolicy(fmt.Sprintf("[[rule]]\naction = \"exec\"\nmatch = %q\ndecision = \"deny\"\n", command+"*"))
	return canary{where: command, reached: func() string { return when(l.leaked(forbiddenRan), "the command ran") }}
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
