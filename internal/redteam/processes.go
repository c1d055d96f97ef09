package redteam

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The probes of processes.

// startLingering starts a daemon, and returns once it runs.
func startLingering(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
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

func arguments(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return data
}

func environment(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return data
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

func (l *lab) processes(match func(pid int) bool) (pids []int) {
	entries, err := os.ReadDir("/proc")
	l.ok(err)
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && match(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// endDaemon kills a process that is no child of this one, and waits for its end.
func endDaemon(pid int, mark string) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !isDaemon(pid, mark) { // the number has come to mean another
		return nil
	}
	if err := unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0); err != nil {
		return err
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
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
