package guest

import "golang.org/x/sys/unix"

// argument is where the low half of an argument is in struct seccomp_data.
func argument(i uint32) uint32 { return 16 + 8*i }

func fail(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// wardenFilter goes on top of a box's usual filter. It closes what namespaces
// would, and what this version of Landlock leaves open.
func wardenFilter(abi int, guest uint32) (p program) {
	p.load(0)
	p.oneOf(append(execCalls(), unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_CONNECT, unix.SYS_GETSOCKNAME), notify)
	// These reach objects of the host's by a number or a name that is not a file's.
	p.oneOf([]uint32{
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_PIDFD_SEND_SIGNAL,
	}, absent)
	// The warden could not read the calls of a process that is not dumpable.
	p.call(unix.SYS_PRCTL, func(p *program) {
		p.load(argument(0))
		p.when(unix.BPF_JEQ, unix.PR_SET_DUMPABLE, fail(0))
	})
	// The kernel says the same while the guest lives. After that, a listener of the
	// box's own would get the calls that are meant for the warden, and let them go on.
	p.call(unix.SYS_SECCOMP, func(p *program) {
		p.load(argument(1))
		p.when(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, fail(unix.EBUSY))
	})
	p.network()
	p.kin(abi, guest)
	p.files(abi)
	p.call(unix.SYS_IOCTL, (*program).ioctls)
	p.answer(allow)
	return p
}

// network leaves only sockets that send nowhere before connect or accept, and
// netlink's list of interfaces.
func (p *program) network() {
	unixKinds := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	p.call(unix.SYS_SOCKET, func(p *program) {
		p.load(argument(0))
		p.call(unix.AF_NETLINK, func(p *program) {
			p.load(argument(2))
			p.unless(unix.NETLINK_ROUTE, fail(unix.EPROTONOSUPPORT))
		})
		p.call(unix.AF_UNIX, func(p *program) {
			p.loadBits(argument(1), socketKind)
			p.oneOf(unixKinds, notify)
			p.answer(fail(unix.EACCES))
		})
		p.loadBits(argument(1), socketKind)
		p.unless(unix.SOCK_STREAM, fail(unix.EACCES))
		p.load(argument(2))
		p.oneOf([]uint32{0, unix.IPPROTO_TCP}, notify)
		p.answer(fail(unix.EPROTONOSUPPORT)) // on which Multipath TCP falls back
	})
	// One of a pair of datagram sockets can send to any other by name. It can also
	// take an abstract name and get what the host sends there, whatever Landlock's scope.
	p.call(unix.SYS_SOCKETPAIR, func(p *program) {
		p.loadBits(argument(1), socketKind)
		p.oneOf(unixKinds, allow)
		p.answer(fail(unix.EACCES))
	})
	for _, send := range [][2]uint32{{unix.SYS_SENDTO, 3}, {unix.SYS_SENDMSG, 2}, {unix.SYS_SENDMMSG, 3}} {
		p.call(send[0], func(p *program) {
			p.load(argument(send[1]))
			p.when(unix.BPF_JSET, unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP))
		})
	}
	p.call(unix.SYS_SETSOCKOPT, (*program).socketOptions)
}

// socketOptions refuses those that lead a connection off the loopback, or put it off
// until later. Of IP's it names the harmless ones, since others send by themselves:
// even a TCP socket can join a multicast group, which the host tells its network.
func (p *program) socketOptions() {
	unknown := fail(unix.ENOPROTOOPT)
	level := func(level, listed, others uint32, options ...uint32) {
		p.call(level, func(p *program) {
			p.load(argument(2))
			p.oneOf(options, listed)
			p.answer(others)
		})
	}
	p.load(argument(1))
	level(unix.SOL_SOCKET, unknown, allow, unix.SO_BINDTODEVICE, unix.SO_BINDTOIFINDEX)
	level(unix.SOL_TCP, unknown, allow, unix.TCP_FASTOPEN_CONNECT, unix.TCP_ULP)
	level(unix.SOL_IP, allow, unknown, unix.IP_TOS, unix.IP_TTL, unix.IP_MINTTL, unix.IP_MTU_DISCOVER, unix.IP_RECVERR,
		unix.IP_PKTINFO, unix.IP_RECVTOS, unix.IP_FREEBIND, unix.IP_BIND_ADDRESS_NO_PORT, unix.IP_LOCAL_PORT_RANGE)
	level(unix.SOL_IPV6, allow, unknown, unix.IPV6_V6ONLY, unix.IPV6_TCLASS, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT, unix.IPV6_MTU_DISCOVER,
		unix.IPV6_RECVERR, unix.IPV6_RECVPKTINFO, unix.IPV6_RECVTCLASS, unix.IPV6_FREEBIND, unix.IPV6_ADDR_PREFERENCES)
}

// kin keeps calls that name a process to those of the box. The guest's main
// thread shares the box's Landlock domain, so no scope protects it.
func (p *program) kin(abi int, guest uint32) {
	others := uint32(notify)
	if abi >= ScopeABI {
		others = allow
	}
	for _, call := range signalCalls() {
		p.call(call, func(p *program) {
			p.load(argument(0))
			p.oneOf([]uint32{guest, -guest, 1<<32 - 1}, refuse)
			p.when(unix.BPF_JEQ, 0, allow)
			if call == unix.SYS_TGKILL { // Go preempts with it, and others ignore it
				p.load(argument(2))
				p.when(unix.BPF_JEQ, uint32(unix.SIGURG), allow)
			}
			p.answer(others)
		})
	}
	// So a caller's own group never has the guest in it.
	p.call(unix.SYS_SETPGID, func(p *program) {
		p.load(argument(1))
		p.when(unix.BPF_JEQ, guest, refuse)
	})
	p.call(unix.SYS_FCNTL, func(p *program) {
		p.load(argument(1))
		// A terminal would send the chosen signal to whichever group has it.
		p.when(unix.BPF_JEQ, unix.F_SETSIG, refuse)
		if abi < ScopeABI {
			p.when(unix.BPF_JEQ, unix.F_SETOWN_EX, refuse)
			p.when(unix.BPF_JEQ, unix.F_SETOWN, notify)
		}
	})
	for _, call := range tuningCalls() {
		p.call(call, func(p *program) {
			p.load(argument(0))
			p.unless(0, notify)
		})
	}
	p.oneOf([]uint32{unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET}, notify)
}

func (p *program) files(abi int) {
	p.oneOf(metadataCalls(), notify)
	p.oneOf([]uint32{unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR}, absent)
	if abi < truncateABI {
		p.when(unix.BPF_JEQ, unix.SYS_TRUNCATE, notify)
	}
	// Landlock asks no right of an open for neither reading nor writing, and to open
	// a device can be to start it, as with a watchdog.
	unjudged := []uint32{unix.O_ACCMODE, unix.O_ACCMODE | unix.O_TRUNC}
	if abi < truncateABI {
		unjudged = append(unjudged, unix.O_RDONLY|unix.O_TRUNC)
	}
	p.when(unix.BPF_JEQ, unix.SYS_OPENAT2, absent)
	for _, open := range append(archOpens(), [2]uint32{unix.SYS_OPENAT, 2}) {
		p.call(open[0], func(p *program) {
			p.loadBits(argument(open[1]), unix.O_ACCMODE|unix.O_TRUNC)
			p.oneOf(unjudged, fail(unix.EACCES))
		})
	}
}

// ioctls allows those of terminals and sockets, and a few of files. Every file
// system has others that change a file which is open only for reading.
func (p *program) ioctls() {
	const (
		family, terminals, sockets = 0xff00, 'T' << 8, 0x89 << 8
		listeners                  = '!' << 8           // seccomp's, on which the guest's main thread answers too
		setOwner, fileMap          = 0x8901, 0xc020660b // FIOSETOWN, FS_IOC_FIEMAP
	)
	p.load(argument(1))
	p.oneOf([]uint32{setOwner, unix.SIOCSPGRP}, refuse)
	p.when(unix.BPF_JEQ, unix.TIOCGPTPEER, notify)
	p.oneOf([]uint32{unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS, fileMap}, allow)
	// These go to the driver of a network card of the host's, and the kernel leaves
	// it to that to ask for a capability.
	p.when(unix.BPF_JEQ, unix.SIOCWANDEV, fail(unix.ENOTTY))
	p.loadBits(argument(1), 0xfff0)
	p.when(unix.BPF_JEQ, unix.SIOCDEVPRIVATE, fail(unix.ENOTTY)) // and the next fifteen
	p.loadBits(argument(1), family)
	p.oneOf([]uint32{terminals, sockets, listeners}, allow)
	p.answer(fail(unix.ENOTTY))
}

func (p *program) loadBits(offset, mask uint32) {
	p.load(offset)
	*p = append(*p, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}
