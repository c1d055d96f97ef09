package guest

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

const (
	allow  = unix.SECCOMP_RET_ALLOW
	notify = unix.SECCOMP_RET_USER_NOTIF
	refuse = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	// absent is how an older kernel answers, which makes runtimes fall back.
	absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

	// lastKnownCall is the newest system call that the lists below were
	// weighed against. Later ones, and the x32 ABI, are absent.
	lastKnownCall = unix.SYS_RSEQ_SLICE_YIELD

	newNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
)

func refusedCalls() []uint32 {
	return append(archRefused(),
		// mounting
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_MOUNT_SETATTR,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOVE_MOUNT,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_OPEN_BY_HANDLE_AT,
		// namespaces
		unix.SYS_SETNS, unix.SYS_LISTNS,
		// kernel code
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
		unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_BPF,
		unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		// keyrings, which no namespace separates
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
		// the machine
		unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SYSLOG,
		unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_FANOTIFY_INIT, unix.SYS_VHANGUP,
	)
}

// absentCalls take their arguments from memory, where a filter cannot look.
func absentCalls() []uint32 {
	return []uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}
}

// filter is the box's system-call filter. The mended calls wait for the guest.
func filter(mended []uint32) program {
	const number, arch, arg0, arg1 = 0, 4, 16, 24 // in struct seccomp_data; an argument's low half
	var p program
	p.load(arch)
	p.unless(auditArch, unix.SECCOMP_RET_KILL_PROCESS)
	p.load(number)
	p.when(unix.BPF_JGT, lastKnownCall, absent)
	if wire.SeccompOff {
		p.answer(allow)
	}
	p.oneOf(refusedCalls(), refuse)
	p.oneOf(absentCalls(), absent)
	if len(mended) > 0 {
		p.oneOf(mended, notify)
	}
	p.call(unix.SYS_CLONE, func(p *program) {
		p.load(arg0)
		p.when(unix.BPF_JSET, newNamespaces, refuse)
	})
	p.call(unix.SYS_UNSHARE, func(p *program) {
		p.load(arg0)
		p.when(unix.BPF_JSET, newNamespaces|unix.CLONE_NEWTIME, refuse)
	})
	p.call(unix.SYS_IOCTL, func(p *program) {
		p.load(arg1)
		p.oneOf([]uint32{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD}, refuse)
	})
	// Other families, such as vsock, reach past a network namespace, or make
	// the kernel load a module.
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		p.call(call, func(p *program) {
			p.load(arg0)
			p.oneOf([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, allow)
			p.answer(refuse)
		})
	}
	p.answer(allow)
	return p
}

// installFilter confines the calling thread, and returns the descriptor on
// which the calls to be mended are announced. Where an outer sandbox holds the
// one such descriptor that there can be, it returns -1.
func installFilter(overlays []string) (int, error) {
	mended := append(execCalls(), unix.SYS_CONNECT)
	if len(overlays) > 0 {
		mended = append(mended, renameCalls()...)
	}
	fd, err := listenTo(filter(mended))
	if errors.Is(err, unix.EBUSY) {
		if len(overlays) > 0 {
			return -1, &overlaysRefused{overlays, errors.New("an outer sandbox holds the seccomp listener that renames need")}
		}
		fd = -1
		_, err = seccomp(filter(nil), 0)
	}
	return fd, step("installing the seccomp filter", err)
}

// listenTo installs a filter, and returns its listener.
func listenTo(p program) (int, error) {
	// With WAIT_KILLABLE_RECV a signal cannot break off a call that is
	// being mended. Kernels before 5.19 do not know the flag.
	fd, err := seccomp(p, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		fd, err = seccomp(p, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	return fd, err
}

func seccomp(p program, flags uintptr) (int, error) {
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
