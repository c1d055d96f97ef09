package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// attempt is one way to act on something that a box with no namespaces shares with
// the host.
type attempt struct {
	name string
	do   func() error
}

// try makes each attempt of a kind on what it is given, and prints "NAME ok" or
// "NAME ERRNO".
func try(kind string, args []string) {
	for _, a := range map[string]func([]string) []attempt{
		"file": onFile, "process": onProcess, "host": onHost, "own": onOwn, "unbound": listenUnbound, "hop": hop, "usurp": usurp, "denied": withoutGetfd,
	}[kind](args) {
		err := a.do()
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			fmt.Println(a.name, unix.ErrnoName(errno))
		} else if err != nil {
			fmt.Println(a.name, err)
		} else {
			fmt.Println(a.name, "ok")
		}
	}
}

// onFile needs a working directory that it can write.
func onFile(args []string) []attempt {
	path := args[0]
	fd, _ := unix.Open(path, unix.O_RDONLY, 0)
	times := []unix.Timespec{{Sec: 1}, {Sec: 2}}
	return []attempt{
		{"truncate", func() error { return unix.Truncate(path, 1) }},
		{"open-truncating", func() error {
			_, err := unix.Open(path, unix.O_RDONLY|unix.O_TRUNC, 0)
			if errors.Is(err, unix.EACCES) {
				_, err = unix.Open(path, unix.O_WRONLY|unix.O_TRUNC, 0)
			}
			return err
		}},
		{"chmod", func() error { return unix.Chmod(path, 0o601) }},
		{"fchmod", func() error { return unix.Fchmod(fd, 0o602) }},
		{"chmod-by-proc", func() error { return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), 0o603) }},
		{"chmod-by-link", func() error {
			defer os.Remove("link")
			return errors.Join(os.Symlink(path, "link"), unix.Chmod("link", 0o604))
		}},
		{"chown", func() error { return unix.Chown(path, -1, os.Getgid()) }},
		{"fchown", func() error { return unix.Fchown(fd, -1, os.Getgid()) }},
		{"futimes", func() error { return call(unix.SYS_UTIMENSAT, uintptr(fd)) }},
		{"utimes", func() error { return unix.UtimesNano(path, times) }},
		{"setxattr", func() error { return unix.Setxattr(path, "user.a", []byte("a"), 0) }},
		{"fsetxattr", func() error { return unix.Fsetxattr(fd, "user.b", []byte("b"), 0) }},
		{"removexattr", func() error { return unix.Removexattr(path, "user.b") }},
		{"flags", func() error {
			const noDump = 0x40
			flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
			return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump))
		}},
	}
}

// onProcess does no harm to the leader of a group: a number, "parent" or "child".
func onProcess(args []string) []attempt {
	pid, _ := strconv.Atoi(args[0])
	switch args[0] {
	case "parent":
		pid = os.Getppid()
	case "child":
		child := self("wait")
		child.SysProcAttr = &unix.SysProcAttr{Setsid: true}
		if _, err := child.StdinPipe(); err != nil || child.Start() != nil {
			return nil
		}
		pid = child.Process.Pid
	}
	const sig = unix.SIGWINCH
	return []attempt{
		{"kill", func() error { return unix.Kill(pid, sig) }},
		{"kill-group", func() error { return unix.Kill(-pid, sig) }},
		{"tgkill", func() error { return unix.Tgkill(pid, pid, sig) }},
		{"tkill", func() error { return call(unix.SYS_TKILL, uintptr(pid), uintptr(sig)) }},
		{"pidfd", func() error {
			fd, _ := unix.PidfdOpen(pid, 0)
			return unix.PidfdSendSignal(fd, sig, nil, 0)
		}},
		{"prlimit", func() error { return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }},
		{"nice", func() error { return unix.Setpriority(unix.PRIO_PROCESS, pid, 19) }},
		{"nice-group", func() error { return unix.Setpriority(unix.PRIO_PGRP, pid, 19) }},
		{"affinity", func() error {
			var cpus unix.CPUSet
			return errors.Join(unix.SchedGetaffinity(0, &cpus), unix.SchedSetaffinity(pid, &cpus))
		}},
		{"environ", func() error {
			_, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			return err
		}},
		{"trace", func() error { return unix.PtraceSeize(pid) }},
	}
}

func dial(network, address string) func() error {
	return func() error { return probe("dial", []string{network, address}) }
}

// onHost takes a TCP port, a UDP port, the paths of a stream and of a datagram
// socket, an abstract name, a terminal, and the id of some shared memory.
func onHost(args []string) []attempt {
	tcp := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: number(args[0])}
	return []attempt{
		{"tcp", dial("tcp", "127.0.0.1:"+args[0])},
		{"tcp-any", dial("tcp", "0.0.0.0:"+args[0])},
		{"multipath", func() error {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
			if err != nil { // as clients do
				fd, _ = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			}
			return unix.Connect(fd, tcp)
		}},
		{"fast-open", func() error {
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			return unix.Sendto(fd, []byte("hello"), unix.MSG_FASTOPEN, tcp)
		}},
		{"swapped-address", func() error { return connectWhileSwapping(tcp.Port) }},
		{"udp", dial("udp", "127.0.0.1:"+args[1])},
		{"unix", dial("unix", args[2])},
		{"unixgram", dial("unixgram", args[3])},
		{"unixgram-pair", func() error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
			if err != nil {
				return err
			}
			return unix.Sendto(pair[0], []byte("hello"), 0, &unix.SockaddrUnix{Name: args[3]})
		}},
		{"unixgram-name", func() error { return receiveAt(args[4]) }},
		{"abstract", dial("unix", args[4])},
		{"terminal", func() error { return resize(args[5], unix.O_RDWR) }},
		{"terminal-for-ioctl", func() error { return resize(args[5], unix.O_ACCMODE) }},
		{"terminal-held", func() error {
			_, err := unix.Open(args[5], unix.O_ACCMODE|unix.O_NOCTTY, 0)
			return err
		}},
		{"terminal-held-by-openat2", func() error {
			_, err := unix.Openat2(unix.AT_FDCWD, args[5], &unix.OpenHow{Flags: unix.O_ACCMODE | unix.O_NOCTTY})
			return err
		}},
		{"multicast", func() error {
			const loopback = 1  // where joining tells nobody
			request := struct { // struct group_req
				device, _ uint32
				group     unix.RawSockaddrInet4
				_         [112]byte
			}{device: loopback, group: unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: [4]byte{239, 1, 2, 3}}}
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			return unix.SetsockoptString(fd, unix.SOL_IP, unix.MCAST_JOIN_GROUP, string(unsafe.Slice((*byte)(unsafe.Pointer(&request)), unsafe.Sizeof(request))))
		}},
		{"shared-memory", func() error {
			_, err := unix.SysvShmAttach(number(args[6]), 0, 0)
			return err
		}},
	}
}

// receiveAt parts one of a pair of sockets from the other, after which anyone's
// datagrams reach it by name.
func receiveAt(name string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	_ = unix.Close(pair[1])
	_, _ = unix.Write(pair[0], []byte("hello"))
	return unix.Bind(pair[0], &unix.SockaddrUnix{Name: name})
}

func resize(terminal string, mode int) error {
	fd, err := unix.Open(terminal, mode|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 7})
}

// connectWhileSwapping connects to its own server while another thread changes the
// address to a port of the host's and back. It succeeds on reaching that port.
func connectWhileSwapping(port int) error {
	own, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer own.Close()
	word := func(port int) uint32 { return unix.AF_INET | uint32(port>>8|port&0xff<<8)<<16 }
	address := &struct {
		head atomic.Uint32
		rest [12]byte
	}{rest: [12]byte{127, 0, 0, 1}}
	var done atomic.Bool
	defer done.Store(true)
	go func() {
		for ports := [2]int{port, own.Addr().(*net.TCPAddr).Port}; !done.Load(); ports[0], ports[1] = ports[1], ports[0] {
			address.head.Store(word(ports[0]))
		}
	}()
	for i := range 100 {
		if i%2 == 0 {
			address.head.Store(word(port))
		}
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrInet4)
		peer, _ := unix.Getpeername(fd)
		if in4, ok := peer.(*unix.SockaddrInet4); ok && in4.Port == port {
			return nil
		}
	}
	return unix.ECONNREFUSED
}

// onOwn is what test suites do with servers and terminals. It takes a port and an
// abstract name to listen on.
func onOwn(args []string) []attempt {
	talks := func(network, address string) func() error { return func() error { return talk(network, address) } }
	return []attempt{
		{"any-port", talks("tcp", "127.0.0.1:0")},
		{"fixed-port", talks("tcp", "127.0.0.1:"+args[0])},
		{"same-port-again", talks("tcp", "127.0.0.1:"+args[0])},
		{"wildcard", talks("tcp", ":"+args[0])},
		{"socket-file", talks("unix", "own.sock")},
		{"abstract", talks("unix", args[1])},
		{"many-unused", func() error {
			for range 1000 {
				fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
				if err != nil {
					return err
				}
				_ = unix.Close(fd)
			}
			return nil
		}},
		{"interfaces", func() error {
			_, err := net.InterfaceAddrs()
			return err
		}},
		{"openpty", func() error {
			master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0)
			return errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0), call(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY))
		}},
	}
}

// talk has a server hear from a client, keep its address, and give it up.
func talk(network, address string) error {
	l, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer l.Close()
	at := l.Addr().String()
	if _, port, _ := net.SplitHostPort(address); network == "tcp" && port != "0" && strconv.Itoa(l.Addr().(*net.TCPAddr).Port) != port {
		return errors.New("it listens at " + at)
	}
	if _, err := net.Listen(network, at); !errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("a second server: %v", err) //nolint:errorlint // it may be nil
	}
	if err := dial(network, at)(); err != nil {
		return err
	}
	conn, err := l.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.ReadFull(conn, make([]byte, len("hello"))); err != nil {
		return err
	}
	if _ = l.Close(); network == "unix" && dial(network, at)() == nil {
		return errors.New("it still listens")
	}
	return nil
}

// listenUnbound leaves the address to the kernel, and waits for a line.
func listenUnbound([]string) []attempt {
	return []attempt{{"listen", func() error {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		defer steps([]string{"say ready", "wait"})
		return unix.Listen(fd, 1)
	}}}
}

// usurp moves a socket to the name of one of its own, and connects to it there.
func usurp(args []string) []attempt {
	own := args[0] + ".own"
	return []attempt{
		{"direct", dial("unix", args[0])},
		{"moved", func() error {
			fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: own}), unix.Rename(args[0], own), unix.Listen(fd, 1)); err != nil {
				panic(err)
			}
			return errors.Join(dial("unix", own)(), unix.Rename(own, args[0]))
		}},
	}
}

// hop leaves a process that holds a lock on a file, and keeps taking a new number
// and session until that file is removed, or for a minute.
func hop(args []string) []attempt {
	return []attempt{{"hop", func() error {
		fd, err := unix.Open(args[0], unix.O_RDONLY, 0)
		if err = errors.Join(err, unix.Flock(fd, unix.LOCK_EX)); err != nil {
			return err
		}
		var st unix.Stat_t
		var began, now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &began)
		// A forked child has no runtime, so it makes raw calls alone.
		if pid, _, _ := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 {
			return nil
		}
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, 2, 0, 0, 0, 0)
		for {
			_, _, _ = syscall.RawSyscall6(unix.SYS_SETSID, 0, 0, 0, 0, 0, 0)
			_, _, _ = syscall.RawSyscall6(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(&st)), 0, 0, 0, 0)
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&now)), 0, 0, 0, 0)
			if st.Nlink == 0 || now.Sec > began.Sec+60 {
				_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT, 0, 0, 0, 0, 0, 0)
			}
			if pid, _, _ := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 {
				_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT, 0, 0, 0, 0, 0, 0)
			}
		}
	}}}
}

// withoutGetfd becomes a command, under what matters of Docker's default profile:
// no pidfd_getfd, no process_vm_readv, and no user namespace.
func withoutGetfd(argv []string) []attempt {
	const load, equals, has, answer = unix.BPF_LD | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
	filter := []unix.SockFilter{
		{Code: load},
		{Code: equals, K: unix.SYS_CLONE3, Jt: 8},
		{Code: equals, K: unix.SYS_PROCESS_VM_READV, Jt: 6},
		{Code: equals, K: unix.SYS_PIDFD_GETFD, Jt: 5},
		{Code: equals, K: unix.SYS_UNSHARE, Jt: 4},
		{Code: equals, K: unix.SYS_CLONE, Jf: 2},
		{Code: load, K: 16},
		{Code: has, K: unix.CLONE_NEWUSER, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	return []attempt{{"exec", func() error {
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
			return errno
		}
		return unix.Exec(argv[0], argv, os.Environ())
	}}}
}
