package unix

import "syscall"

const errUnsupported = syscall.EWINDOWS

func Access(string, uint32) error                                      { return errUnsupported }
func Bind(int, Sockaddr) error                                         { return errUnsupported }
func Chmod(string, uint32) error                                       { return errUnsupported }
func Close(int) error                                                  { return errUnsupported }
func CmsgSpace(int) int                                                { return 0 }
func Dup2(int, int) error                                              { return errUnsupported }
func Exec(string, []string, []string) error                            { return errUnsupported }
func Faccessat(int, string, uint32, int) error                         { return errUnsupported }
func Fchmod(int, uint32) error                                         { return errUnsupported }
func Fchmodat(int, string, uint32, int) error                          { return errUnsupported }
func Fchownat(int, string, int, int, int) error                        { return errUnsupported }
func FcntlFlock(uintptr, int, *Flock_t) error                          { return errUnsupported }
func FcntlInt(uintptr, int, int) (int, error)                          { return -1, errUnsupported }
func Fgetxattr(int, string, []byte) (int, error)                       { return -1, errUnsupported }
func Flock(int, int) error                                             { return errUnsupported }
func Fremovexattr(int, string) error                                   { return errUnsupported }
func Fsetxattr(int, string, []byte, int) error                         { return errUnsupported }
func Fstat(int, *Stat_t) error                                         { return errUnsupported }
func Fstatat(int, string, *Stat_t, int) error                          { return errUnsupported }
func Getpgrp() int                                                     { return 0 }
func Getsockname(int) (Sockaddr, error)                                { return nil, errUnsupported }
func IoctlGetInt(int, uint) (int, error)                               { return -1, errUnsupported }
func IoctlGetTermios(int, uint) (*Termios, error)                      { return nil, errUnsupported }
func IoctlGetWinsize(int, uint) (*Winsize, error)                      { return nil, errUnsupported }
func IoctlSetTermios(int, uint, *Termios) error                        { return errUnsupported }
func IoctlSetWinsize(int, uint, *Winsize) error                        { return errUnsupported }
func Kill(int, Signal) error                                           { return errUnsupported }
func Linkat(int, string, int, string, int) error                       { return errUnsupported }
func Listen(int, int) error                                            { return errUnsupported }
func Listxattr(string, []byte) (int, error)                            { return -1, errUnsupported }
func Lstat(string, *Stat_t) error                                      { return errUnsupported }
func Mkdirat(int, string, uint32) error                                { return errUnsupported }
func Mkfifo(string, uint32) error                                      { return errUnsupported }
func Mknod(string, uint32, int) error                                  { return errUnsupported }
func Mmap(int, int64, int, int, int) ([]byte, error)                   { return nil, errUnsupported }
func Munmap([]byte) error                                              { return errUnsupported }
func NsecToTimespec(int64) Timespec                                    { return Timespec{} }
func Open(string, int, uint32) (int, error)                            { return -1, errUnsupported }
func Openat(int, string, int, uint32) (int, error)                     { return -1, errUnsupported }
func ParseSocketControlMessage([]byte) ([]SocketControlMessage, error) { return nil, errUnsupported }
func ParseUnixRights(*SocketControlMessage) ([]int, error)             { return nil, errUnsupported }
func Read(int, []byte) (int, error)                                    { return -1, errUnsupported }
func Readlinkat(int, string, []byte) (int, error)                      { return -1, errUnsupported }
func Recvfrom(int, []byte, int) (int, Sockaddr, error)                 { return -1, nil, errUnsupported }
func Rename(string, string) error                                      { return errUnsupported }
func Renameat(int, string, int, string) error                          { return errUnsupported }
func Rmdir(string) error                                               { return errUnsupported }
func Sendmsg(int, []byte, []byte, Sockaddr, int) error                 { return errUnsupported }
func SetNonblock(int, bool) error                                      { return errUnsupported }
func SetsockoptInt(int, int, int, int) error                           { return errUnsupported }
func Setxattr(string, string, []byte, int) error                       { return errUnsupported }
func SignalName(Signal) string                                         { return "" }
func Stat(string, *Stat_t) error                                       { return errUnsupported }
func Symlinkat(string, int, string) error                              { return errUnsupported }
func SysvShmAttach(int, uintptr, int) ([]byte, error)                  { return nil, errUnsupported }
func SysvShmCtl(int, int, *SysvShmDesc) (int, error)                   { return -1, errUnsupported }
func SysvShmDetach([]byte) error                                       { return errUnsupported }
func SysvShmGet(int, int, int) (int, error)                            { return -1, errUnsupported }
func UnixRights(...int) []byte                                         { return nil }
func Unlink(string) error                                              { return errUnsupported }
func Unlinkat(int, string, int) error                                  { return errUnsupported }
func UtimesNanoAt(int, string, []Timespec, int) error                  { return errUnsupported }
func Write(int, []byte) (int, error)                                   { return -1, errUnsupported }
