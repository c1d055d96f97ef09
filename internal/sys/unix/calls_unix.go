//go:build unix

package unix

import "golang.org/x/sys/unix"

func Access(path string, mode uint32) error                 { return unix.Access(path, mode) }
func Bind(fd int, sa Sockaddr) error                        { return unix.Bind(fd, sa) }
func Chmod(path string, mode uint32) error                  { return unix.Chmod(path, mode) }
func Close(fd int) error                                    { return unix.Close(fd) }
func CmsgSpace(datalen int) int                             { return unix.CmsgSpace(datalen) }
func Dup2(oldfd, newfd int) error                           { return unix.Dup2(oldfd, newfd) }
func Exec(argv0 string, argv []string, envv []string) error { return unix.Exec(argv0, argv, envv) }
func Faccessat(dirfd int, path string, mode uint32, flags int) error {
	return unix.Faccessat(dirfd, path, mode, flags)
}
func Fchmod(fd int, mode uint32) error { return unix.Fchmod(fd, mode) }
func Fchmodat(dirfd int, path string, mode uint32, flags int) error {
	return unix.Fchmodat(dirfd, path, mode, flags)
}
func Fchownat(dirfd int, path string, uid int, gid int, flags int) error {
	return unix.Fchownat(dirfd, path, uid, gid, flags)
}
func FcntlFlock(fd uintptr, cmd int, lk *Flock_t) error       { return unix.FcntlFlock(fd, cmd, lk) }
func FcntlInt(fd uintptr, cmd, arg int) (int, error)          { return unix.FcntlInt(fd, cmd, arg) }
func Fgetxattr(fd int, attr string, dest []byte) (int, error) { return unix.Fgetxattr(fd, attr, dest) }
func Flock(fd int, how int) error                             { return unix.Flock(fd, how) }
func Fremovexattr(fd int, attr string) error                  { return unix.Fremovexattr(fd, attr) }
func Fsetxattr(fd int, attr string, dest []byte, flags int) error {
	return unix.Fsetxattr(fd, attr, dest, flags)
}
func Fstat(fd int, stat *Stat_t) error { return unix.Fstat(fd, stat) }
func Fstatat(dirfd int, path string, stat *Stat_t, flags int) error {
	return unix.Fstatat(dirfd, path, stat, flags)
}
func Getpgrp() int                                       { return unix.Getpgrp() }
func Getsockname(fd int) (Sockaddr, error)               { return unix.Getsockname(fd) }
func IoctlGetInt(fd int, req uint) (int, error)          { return unix.IoctlGetInt(fd, req) }
func IoctlGetTermios(fd int, req uint) (*Termios, error) { return unix.IoctlGetTermios(fd, req) }
func IoctlGetWinsize(fd int, req uint) (*Winsize, error) { return unix.IoctlGetWinsize(fd, req) }
func IoctlSetTermios(fd int, req uint, value *Termios) error {
	return unix.IoctlSetTermios(fd, req, value)
}
func IoctlSetWinsize(fd int, req uint, value *Winsize) error {
	return unix.IoctlSetWinsize(fd, req, value)
}
func Kill(pid int, sig Signal) error { return unix.Kill(pid, sig) }
func Linkat(olddirfd int, oldpath string, newdirfd int, newpath string, flags int) error {
	return unix.Linkat(olddirfd, oldpath, newdirfd, newpath, flags)
}
func Listen(s int, n int) error                         { return unix.Listen(s, n) }
func Listxattr(path string, dest []byte) (int, error)   { return unix.Listxattr(path, dest) }
func Lstat(path string, stat *Stat_t) error             { return unix.Lstat(path, stat) }
func Mkdirat(dirfd int, path string, mode uint32) error { return unix.Mkdirat(dirfd, path, mode) }
func Mkfifo(path string, mode uint32) error             { return unix.Mkfifo(path, mode) }
func Mknod(path string, mode uint32, dev int) error     { return unix.Mknod(path, mode, dev) }
func Mmap(fd int, offset int64, length int, prot int, flags int) ([]byte, error) {
	return unix.Mmap(fd, offset, length, prot, flags)
}
func Munmap(b []byte) error                                { return unix.Munmap(b) }
func NsecToTimespec(nsec int64) Timespec                   { return unix.NsecToTimespec(nsec) }
func Open(path string, mode int, perm uint32) (int, error) { return unix.Open(path, mode, perm) }
func Openat(dirfd int, path string, flags int, mode uint32) (int, error) {
	return unix.Openat(dirfd, path, flags, mode)
}
func ParseSocketControlMessage(b []byte) ([]SocketControlMessage, error) {
	return unix.ParseSocketControlMessage(b)
}
func ParseUnixRights(m *SocketControlMessage) ([]int, error) { return unix.ParseUnixRights(m) }
func Read(fd int, p []byte) (int, error)                     { return unix.Read(fd, p) }
func Readlinkat(dirfd int, path string, buf []byte) (int, error) {
	return unix.Readlinkat(dirfd, path, buf)
}
func Recvfrom(fd int, p []byte, flags int) (int, Sockaddr, error) { return unix.Recvfrom(fd, p, flags) }
func Rename(oldpath string, newpath string) error                 { return unix.Rename(oldpath, newpath) }
func Renameat(olddirfd int, oldpath string, newdirfd int, newpath string) error {
	return unix.Renameat(olddirfd, oldpath, newdirfd, newpath)
}
func Rmdir(path string) error { return unix.Rmdir(path) }
func Sendmsg(fd int, p, oob []byte, to Sockaddr, flags int) error {
	return unix.Sendmsg(fd, p, oob, to, flags)
}
func SetNonblock(fd int, nonblocking bool) error { return unix.SetNonblock(fd, nonblocking) }
func SetsockoptInt(fd, level, opt int, value int) error {
	return unix.SetsockoptInt(fd, level, opt, value)
}
func Setxattr(path string, attr string, data []byte, flags int) error {
	return unix.Setxattr(path, attr, data, flags)
}
func SignalName(s Signal) string           { return unix.SignalName(s) }
func Stat(path string, stat *Stat_t) error { return unix.Stat(path, stat) }
func Symlinkat(oldpath string, newdirfd int, newpath string) error {
	return unix.Symlinkat(oldpath, newdirfd, newpath)
}
func SysvShmAttach(id int, addr uintptr, flag int) ([]byte, error) {
	return unix.SysvShmAttach(id, addr, flag)
}
func SysvShmCtl(id, cmd int, desc *SysvShmDesc) (int, error) { return unix.SysvShmCtl(id, cmd, desc) }
func SysvShmDetach(data []byte) error                        { return unix.SysvShmDetach(data) }
func SysvShmGet(key, size, flag int) (int, error)            { return unix.SysvShmGet(key, size, flag) }
func UnixRights(fds ...int) []byte                           { return unix.UnixRights(fds...) }
func Unlink(path string) error                               { return unix.Unlink(path) }
func Unlinkat(dirfd int, path string, flags int) error       { return unix.Unlinkat(dirfd, path, flags) }
func UtimesNanoAt(dirfd int, path string, ts []Timespec, flags int) error {
	return unix.UtimesNanoAt(dirfd, path, ts, flags)
}
func Write(fd int, p []byte) (int, error) { return unix.Write(fd, p) }
