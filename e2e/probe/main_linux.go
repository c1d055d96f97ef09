// Command probe makes one system call for the end-to-end tests, and prints "ok"
// or the name of the errno. `probe do STEP...` takes several steps instead. It acts
// only on itself and on what it is given.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	runtime.LockOSThread()
	if os.Args[1] == "do" {
		steps(os.Args[2:])
		return
	}
	if os.Args[1] == "kubectl" {
		cluster(os.Args[2]).kubectl(os.Args[3:])
		return
	}
	if os.Args[1] == "try" {
		try(os.Args[2], os.Args[3:])
		return
	}
	err := probe(os.Args[1], os.Args[2:])
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		fmt.Println(unix.ErrnoName(errno))
	} else if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok")
	}
}

func call(number uintptr, args ...uintptr) error {
	a := append(args, 0, 0, 0, 0, 0, 0)
	if _, _, errno := unix.Syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]); errno != 0 {
		return errno
	}
	return nil
}

func number(s string) int {
	n, err := strconv.ParseInt(s, 0, 64)
	if err != nil {
		panic(err)
	}
	return int(n)
}

// buffer stays in place, so that its address can be passed as a number.
var buffer [256]byte

func probe(name string, args []string) error {
	switch name {
	case "call": // a system call by number; "buf" is the address of zeroed memory
		var values []uintptr
		for _, arg := range args[1:] {
			if arg == "buf" {
				values = append(values, uintptr(unsafe.Pointer(&buffer)))
			} else {
				values = append(values, uintptr(number(arg)))
			}
		}
		return call(uintptr(number(args[0])), values...)
	case "clone":
		_, err := syscall.ForkExec("/bin/true", []string{"true"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: uintptr(number(args[0]))}})
		return err
	case "exec": // HOW PATH ARGV...
		return become(args[0], args[1], args[2:])
	case "inject":
		key := byte('x')
		return call(unix.SYS_IOCTL, 0, uintptr(number(args[0])), uintptr(unsafe.Pointer(&key)))
	case "dial":
		conn, err := net.DialTimeout(args[0], args[1], 10*time.Second)
		if err == nil {
			_, err = conn.Write([]byte("hello"))
		}
		return err
	case "changeable": // by chmod, if by nothing else
		var fs unix.Statfs_t
		if err := unix.Statfs(args[0], &fs); err != nil || fs.Flags&unix.ST_RDONLY == 0 {
			return err
		}
		return unix.EROFS
	case "trace":
		return unix.PtraceSeize(number(args[0]))
	case "signal-threads": // every signal to every thread of a process
		return signalThreads(number(args[0]))
	case "rename":
		return unix.Rename(args[0], args[1])
	case "exchange":
		return unix.Renameat2(unix.AT_FDCWD, args[0], unix.AT_FDCWD, args[1], unix.RENAME_EXCHANGE)
	case "jit":
		code, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return err
		}
		return unix.Mprotect(code, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC)
	case "fork": // so many sleeping children, which it ends again
		return fork(number(args[0]))
	case "allocate":
		memory := make([]byte, number(args[0])<<20)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		return nil
	}
	return errors.New("no such probe")
}

func signalThreads(pid int) error {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		for sig := unix.Signal(1); sig <= 64; sig++ {
			_ = unix.Kill(number(thread.Name()), sig)
			_ = unix.Tgkill(pid, number(thread.Name()), sig)
		}
	}
	return err
}

func fork(n int) error {
	for range n {
		pid, err := syscall.ForkExec("/bin/sleep", []string{"sleep", "60"}, nil)
		if err != nil {
			return err
		}
		defer unix.Kill(pid, unix.SIGKILL) //nolint:errcheck // it ends by itself too
	}
	return nil
}
