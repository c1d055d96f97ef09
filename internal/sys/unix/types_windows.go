package unix

import "syscall"

type (
	Signal   = syscall.Signal
	Errno    = syscall.Errno
	Timespec = syscall.Timespec

	Sockaddr      = syscall.Sockaddr
	SockaddrInet4 = syscall.SockaddrInet4
	SockaddrInet6 = syscall.SockaddrInet6
)

// No call fills these in.

type Stat_t struct {
	Dev, Ino, Rdev uint64
	Mode, Uid, Gid uint32
	Size, Blocks   int64
	Mtim, Ctim     Timespec
}

type Flock_t struct {
	Type int16
	Pid  int32
}

type PollFd struct {
	Fd              int32
	Events, Revents int16
}

type SocketControlMessage struct{}

type Termios struct {
	Iflag, Oflag, Lflag uint32
	Cc                  [19]uint8
}

type Winsize struct{ Row, Col, Xpixel, Ypixel uint16 }

type RawSockaddrUnix struct{ Path [108]int8 }

type SysvShmDesc struct{}
