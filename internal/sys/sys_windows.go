package sys

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const errUnsupported = syscall.EWINDOWS

// These go only to calls that fail.
const OpenHandle, SetOpenLock, GetOpenLock = 0, 0, 0

// Stat is what no fs.FileInfo points to here, so every assertion of it fails.
type Stat struct {
	Dev, Ino, Nlink uint64
	Uid, Gid        uint32
}

// Self is a path that starts this program.
func Self() string {
	path, _ := os.Executable() // "" fails where it is started
	return path
}

// Resolve is filepath.EvalSymlinks.
func Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }

// Spelled returns path.
func Spelled(path string) string { return path }

// Session starts a process without a console.
func Session() *syscall.SysProcAttr {
	const detachedProcess = 8
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP | detachedProcess}
}

// The rest fails, or finds nothing.

func Dependant() *syscall.SysProcAttr                           { return Session() }
func Spawn(string, []string, []string, string, []uintptr) error { return errUnsupported }
func RawOutput(int) bool                                        { return false }
func EchoOff(int) bool                                          { return false }
func SpaceAt(string) (Space, error)                             { return Space{}, errUnsupported }
func Beneath(int, string) string                                { return "\x00" }
func CloseOnExecFrom(uint) error                                { return errUnsupported }
func Socket(int) (int, error)                                   { return -1, errUnsupported }
func Socketpair() ([2]int, error)                               { return [2]int{-1, -1}, errUnsupported }
func PeerOf(int) (Peer, error)                                  { return Peer{}, errUnsupported }
func HungUp(int) bool                                           { return true }
func AwaitInput(int, int) (int, error)                          { return 0, errUnsupported }
func DropInput(int) error                                       { return errUnsupported }
func Reserve(*os.File, int64) error                             { return errUnsupported }
func StartOf(int) string                                        { return "" }
func Stopped(int) bool                                          { return false }
func WatchExit(int) (*Exit, error)                              { return nil, errUnsupported }

// Exit is never made.
type Exit struct{}

func (*Exit) Wait(time.Duration) bool { return false }
func (*Exit) Close()                  {}
