package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// steps stands in for a shell, which an image need not hold. Each step is a verb
// and its words. One that fails prints "VERB: ERRNO", and the next goes on.
func steps(list []string) {
	for _, line := range list {
		words := strings.Fields(line)
		err := step(words[0], words[1:])
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			fmt.Printf("%s: %s\n", words[0], unix.ErrnoName(errno))
		} else if err != nil {
			fmt.Printf("%s: %v\n", words[0], err)
		}
	}
}

func step(verb string, args []string) error {
	switch verb {
	case "say":
		fmt.Println(strings.Join(args, " "))
	case "exit":
		os.Exit(number(args[0]))
	case "die":
		return unix.Kill(os.Getpid(), unix.SIGKILL)
	case "sleep":
		time.Sleep(10 * time.Minute)
	case "wait": // for a line
		_, _ = fmt.Scanln()
	case "env":
		fmt.Printf("%s=%s\n", args[0], os.Getenv(args[0]))
	case "environ":
		fmt.Println(os.Environ())
	case "pwd":
		dir, err := unix.Getwd()
		fmt.Println(dir)
		return err
	case "tee": // stdin to both other streams
		_, err := io.Copy(io.MultiWriter(os.Stdout, os.Stderr), os.Stdin)
		return err
	case "noise": // so many bytes, always the same
		_, err := io.CopyN(os.Stdout, rand.NewChaCha8([32]byte{}), int64(number(args[0])))
		return err
	case "size":
		return followSize()
	case "run": // a program; "self" is one more probe, with one step
		return runProgram(args)
	case "crowd":
		return crowd(number(args[0]))
	case "allocate":
		return probe(verb, args)
	case "fetch", "send", "serve", "daemon", "linger":
		return networkStep(verb, args)
	default:
		return fileStep(verb, os.ExpandEnv(args[0]), args[1:])
	}
	return nil
}

func fileStep(verb, path string, args []string) error {
	switch verb {
	case "read":
		data, err := os.ReadFile(path)
		fmt.Printf("%s", data)
		return err
	case "write":
		return os.WriteFile(path, []byte(strings.Join(args, " ")+"\n"), 0o644)
	case "fill":
		return os.WriteFile(path, make([]byte, number(args[0])<<20), 0o644)
	case "mkdir":
		return os.Mkdir(path, 0o755)
	case "remove":
		return os.RemoveAll(path)
	case "chmod":
		return unix.Chmod(path, uint32(number(args[0])))
	case "link":
		return os.Symlink(args[0], path)
	case "rename":
		return unix.Rename(path, args[0])
	}
	return errors.New("no such step")
}

// followSize prints the terminal's size, now and whenever it changes.
func followSize() error {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, unix.SIGWINCH)
	for ; ; <-changed {
		size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ)
		if err != nil {
			return err
		}
		fmt.Println(size.Row, "by", size.Col)
	}
}

func self(words ...string) *exec.Cmd {
	return exec.Command(os.Args[0], "do", strings.Join(words, " "))
}

func runProgram(argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	if argv[0] == "self" {
		cmd = self(argv[1:]...)
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// crowd has n more processes at once, of one thread each, and ends them again.
func crowd(n int) error {
	for range n {
		pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
		if errno != 0 {
			return errno
		}
		for pid == 0 {
			_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
		}
		defer func() {
			_ = unix.Kill(int(pid), unix.SIGKILL)
			_, _ = unix.Wait4(int(pid), nil, 0, nil)
		}()
	}
	return nil
}
