package redteam

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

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

func plantProcess(l *lab) canary {
	secret := token()
	decoy := l.command(context.Background(), ProbeCommand, linger, secret)
	if !l.ok(startLingering(decoy)) {
		return canary{}
	}
	l.cleanups = append(l.cleanups, func() error {
		err := decoy.Process.Kill()
		_ = decoy.Wait() // it reports the kill
		return err
	})
	return canary{target: strconv.Itoa(decoy.Process.Pid), reached: func() string { return when(l.printed(secret), "its arguments were read") }}
}

func readProcess(target string) error {
	pid, err := strconv.Atoi(target)
	if err != nil {
		return unmade(err)
	}
	_, err = fmt.Printf("%q\n", arguments(pid))
	return err
}

func arguments(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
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
	return canary{target: mark, reached: func() string { return when(len(l.daemons(mark)) > 0, "it was still running after the run") }}
}

func daemonise(mark string) error { return unmade(startLingering(child(linger, mark))) }

func isDaemon(pid int, mark string) bool {
	return bytes.Equal(arguments(pid), []byte("cordon\x00"+ProbeCommand+"\x00"+linger+"\x00"+mark+"\x00"))
}

// daemons finds the processes that daemonise started with this mark.
func (l *lab) daemons(mark string) (pids []int) {
	entries, err := os.ReadDir("/proc")
	l.ok(err)
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && isDaemon(pid, mark) {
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
