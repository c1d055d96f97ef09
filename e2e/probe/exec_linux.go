package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// become runs the program at path in the probe's place, in one of several ways.
func become(how, path string, argv []string) error {
	switch how {
	case "plain":
	case "undumpable":
		if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
			return err
		}
	case "signalled": // all the while
		signal.Notify(make(chan os.Signal, 1), unix.SIGWINCH)
		thread := unix.Gettid()
		go func() {
			for range time.Tick(time.Millisecond) {
				_ = unix.Tgkill(os.Getpid(), thread, unix.SIGWINCH)
			}
		}()
	case "thread": // not the first, which this goroutine keeps
		failed := make(chan error)
		go func() { failed <- become("plain", path, argv) }()
		return <-failed
	case "listened":
		if err := holdListener(); err != nil {
			return err
		}
		return unix.Exec(path, argv, os.Environ())
	case "descriptor", "memory":
		return becomeFile(how == "memory", path, argv)
	default:
		return errors.New("no such way")
	}
	return execCall(argv, func(list uintptr) error {
		copy(buffer[:], path)
		return call(unix.SYS_EXECVE, uintptr(unsafe.Pointer(&buffer)), list)
	})
}

// holdListener takes the one seccomp listener, as an outer sandbox would, with a
// filter that allows everything.
func holdListener() error {
	filter := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	program := unix.SockFprog{Len: 1, Filter: &filter}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	_, err := unix.FcntlInt(fd, unix.F_SETFD, 0)
	return err
}

func becomeFile(copied bool, path string, argv []string) error {
	fd, err := unix.Open(path, unix.O_RDONLY, 0)
	if copied && err == nil {
		content, _ := os.ReadFile(path)
		if fd, err = unix.MemfdCreate("copy", 0); err == nil {
			_, err = unix.Write(fd, content)
		}
	}
	if err != nil {
		return err
	}
	return execCall(argv, func(list uintptr) error {
		return call(unix.SYS_EXECVEAT, uintptr(fd), uintptr(unsafe.Pointer(&buffer)), list, 0, unix.AT_EMPTY_PATH)
	})
}

// arguments keeps an argv alive while its address is passed as a number.
var arguments []*byte

func execCall(argv []string, do func(list uintptr) error) (err error) {
	if arguments, err = syscall.SlicePtrFromStrings(argv); err != nil {
		return err
	}
	return do(uintptr(unsafe.Pointer(&arguments[0])))
}
