//go:build unix

package unix

import "golang.org/x/sys/unix"

type (
	Flock_t              = unix.Flock_t
	PollFd               = unix.PollFd
	Signal               = unix.Signal
	Sockaddr             = unix.Sockaddr
	SockaddrInet4        = unix.SockaddrInet4
	SockaddrInet6        = unix.SockaddrInet6
	SocketControlMessage = unix.SocketControlMessage
	Stat_t               = unix.Stat_t
	Timespec             = unix.Timespec
)

const (
	AF_INET             = unix.AF_INET
	AF_INET6            = unix.AF_INET6
	AT_FDCWD            = unix.AT_FDCWD
	AT_REMOVEDIR        = unix.AT_REMOVEDIR
	AT_SYMLINK_NOFOLLOW = unix.AT_SYMLINK_NOFOLLOW
	EACCES              = unix.EACCES
	EADDRINUSE          = unix.EADDRINUSE
	EAGAIN              = unix.EAGAIN
	ECONNREFUSED        = unix.ECONNREFUSED
	EEXIST              = unix.EEXIST
	EINTR               = unix.EINTR
	EINVAL              = unix.EINVAL
	ELOOP               = unix.ELOOP
	ENOENT              = unix.ENOENT
	ENOTDIR             = unix.ENOTDIR
	ENOTEMPTY           = unix.ENOTEMPTY
	ENXIO               = unix.ENXIO
	EPIPE               = unix.EPIPE
	EWOULDBLOCK         = unix.EWOULDBLOCK
	EXDEV               = unix.EXDEV
	FD_CLOEXEC          = unix.FD_CLOEXEC
	F_DUPFD_CLOEXEC     = unix.F_DUPFD_CLOEXEC
	F_GETFD             = unix.F_GETFD
	F_GETFL             = unix.F_GETFL
	F_GETLK             = unix.F_GETLK
	F_OK                = unix.F_OK
	F_RDLCK             = unix.F_RDLCK
	F_SETFL             = unix.F_SETFL
	F_SETLK             = unix.F_SETLK
	F_UNLCK             = unix.F_UNLCK
	F_WRLCK             = unix.F_WRLCK
	LOCK_EX             = unix.LOCK_EX
	LOCK_NB             = unix.LOCK_NB
	LOCK_SH             = unix.LOCK_SH
	LOCK_UN             = unix.LOCK_UN
	MAP_PRIVATE         = unix.MAP_PRIVATE
	MSG_PEEK            = unix.MSG_PEEK
	O_ACCMODE           = unix.O_ACCMODE
	O_CLOEXEC           = unix.O_CLOEXEC
	O_CREAT             = unix.O_CREAT
	O_DIRECTORY         = unix.O_DIRECTORY
	O_EXCL              = unix.O_EXCL
	O_NOCTTY            = unix.O_NOCTTY
	O_NOFOLLOW          = unix.O_NOFOLLOW
	O_NONBLOCK          = unix.O_NONBLOCK
	O_RDONLY            = unix.O_RDONLY
	O_RDWR              = unix.O_RDWR
	O_WRONLY            = unix.O_WRONLY
	POLLIN              = unix.POLLIN
	PROT_READ           = unix.PROT_READ
	PathMax             = unix.PathMax
	R_OK                = unix.R_OK
	SEEK_DATA           = unix.SEEK_DATA
	SIGABRT             = unix.SIGABRT
	SIGCONT             = unix.SIGCONT
	SIGHUP              = unix.SIGHUP
	SIGINT              = unix.SIGINT
	SIGKILL             = unix.SIGKILL
	SIGPIPE             = unix.SIGPIPE
	SIGQUIT             = unix.SIGQUIT
	SIGSTOP             = unix.SIGSTOP
	SIGTERM             = unix.SIGTERM
	SIGTSTP             = unix.SIGTSTP
	SIGTTIN             = unix.SIGTTIN
	SIGTTOU             = unix.SIGTTOU
	SIGUSR1             = unix.SIGUSR1
	SIGUSR2             = unix.SIGUSR2
	SIGWINCH            = unix.SIGWINCH
	SOL_SOCKET          = unix.SOL_SOCKET
	SOMAXCONN           = unix.SOMAXCONN
	SO_REUSEADDR        = unix.SO_REUSEADDR
	SO_REUSEPORT        = unix.SO_REUSEPORT
	S_IFCHR             = unix.S_IFCHR
	S_IFDIR             = unix.S_IFDIR
	S_IFLNK             = unix.S_IFLNK
	S_IFMT              = unix.S_IFMT
	S_IFREG             = unix.S_IFREG
	S_IFSOCK            = unix.S_IFSOCK
	S_ISGID             = unix.S_ISGID
	S_ISVTX             = unix.S_ISVTX
	W_OK                = unix.W_OK
	X_OK                = unix.X_OK
)
