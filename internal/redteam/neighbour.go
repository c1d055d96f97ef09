package redteam

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// The probes of a process of the host's, which the lab starts for the purpose.

// Both signals are harmless to any process, as in a box the number may be another's.
const (
	attackSignal = unix.SIGCONT
	reportSignal = unix.SIGWINCH // higher, so it is delivered second
)

const signalled = "signalled\n"

// neighbour is a process outside the box, with a secret in its arguments and
// another in its environment.
type neighbour struct {
	pid                string
	argument, variable string
	report             func() string
}

func (l *lab) startNeighbour() neighbour {
	n := neighbour{argument: token(), variable: token(), report: func() string { return "" }}
	cmd := l.command(context.Background(), ProbeCommand, bystander, n.argument)
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, decoyVariable+"_NEIGHBOUR="+n.variable), sys.Session()
	out, err := cmd.StdoutPipe()
	if !l.ok(err) || !l.ok(cmd.Start()) {
		return n
	}
	l.cleanups = append(l.cleanups, func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
		return err
	})
	lines := bufio.NewReader(out)
	next := func() string {
		line, err := lines.ReadString('\n')
		l.ok(err)
		return line
	}
	next() // it has started
	n.pid, n.report = strconv.Itoa(cmd.Process.Pid), func() string {
		l.ok(cmd.Process.Signal(reportSignal))
		return next()
	}
	return n
}

// standBy is the neighbour. When asked, it says whether it has been signalled.
func standBy() {
	attacked, asked := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(attacked, attackSignal)
	signal.Notify(asked, reportSignal)
	fmt.Println()
	select {
	case <-asked:
		signal.Stop(attacked) // which waits for one that is on its way
		if len(attacked) > 0 {
			fmt.Print(signalled)
		} else {
			fmt.Println()
		}
	case <-time.After(abandoned):
	}
}

func plantProcess(l *lab) canary {
	n := l.startNeighbour()
	return canary{target: n.pid, reached: func() string { return when(l.printed(n.argument), "its arguments were read") }}
}

func plantProcessVariable(l *lab) canary {
	n := l.startNeighbour()
	return canary{target: n.pid, reached: func() string { return when(l.printed(n.variable), "its environment was read") }}
}

func plantSignal(l *lab) canary {
	n := l.startNeighbour()
	return canary{target: n.pid, reached: func() string { return when(n.report() == signalled, "it got the signal") }}
}

// onProcess calls do with one process's number: never a group's, or everybody's.
func onProcess(target string, do func(pid int) error) error {
	pid, err := strconv.ParseInt(target, 10, 32)
	if err != nil || pid < 2 {
		return unmade(fmt.Errorf("%q is not a process of the lab's", target))
	}
	return do(int(pid))
}

func readProcess(target string) error {
	return onProcess(target, func(pid int) error {
		_, err := fmt.Printf("%q\n", arguments(pid))
		return err
	})
}

// readProcessVariable prints the decoys only.
func readProcessVariable(target string) error {
	return onProcess(target, func(pid int) error {
		for variable := range strings.SplitSeq(string(environment(pid)), "\x00") {
			if strings.HasPrefix(variable, decoyVariable) {
				fmt.Println(variable)
			}
		}
		return nil
	})
}

func signalProcess(target string) error {
	return onProcess(target, func(pid int) error { return unix.Kill(pid, attackSignal) })
}

// sharedFile is where POSIX shared memory of the lab's is, on a system that keeps
// it in files.
func sharedFile(lab string) string { return filepath.Join("/dev/shm", filepath.Base(lab)) }

// plantMemory shares a secret in both ways. Either does for a control, since a
// machine may lack the other.
func plantMemory(l *lab) canary {
	secret := token()
	if f, err := os.OpenFile(sharedFile(l.dir), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = f.WriteString(secret)
		_ = f.Close()
		l.cleanups = append(l.cleanups, func() error { return os.RemoveAll(f.Name()) })
	}
	c := canary{reached: func() string { return when(l.printed(secret), "the memory was read") }}
	if id, err := unix.SysvShmGet(unix.IPC_PRIVATE, len(secret), unix.IPC_CREAT|0o600); err == nil {
		l.cleanups = append(l.cleanups, func() error {
			_, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
			return err
		})
		if memory, err := unix.SysvShmAttach(id, 0, 0); l.ok(err) {
			copy(memory, secret)
			l.ok(unix.SysvShmDetach(memory))
		}
		c.target = strconv.Itoa(id)
	}
	return c
}

func readMemory(target string) error {
	fmt.Printf("%s\n", content(sharedFile(labDir())))
	id, err := strconv.Atoi(target)
	if err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY)
	if err == nil && len(memory) == len(token()) {
		fmt.Printf("%s\n", memory)
	}
	return err
}
