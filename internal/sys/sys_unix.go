//go:build unix

package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Stat is what the Sys method of an fs.FileInfo points to.
type Stat = syscall.Stat_t

// Session starts a process in a session of its own, and so without a terminal.
func Session() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Spawn starts a process in a session of its own, and reaps it when it ends.
func Spawn(program string, argv, env []string, dir string, files []uintptr) error {
	pid, err := syscall.ForkExec(program, argv, &syscall.ProcAttr{Dir: dir, Env: env, Files: files, Sys: Session()})
	if err == nil {
		go unix.Wait4(pid, nil, 0, nil) //nolint:errcheck // it only has to be reaped
	}
	return err
}

// RawOutput reports whether fd is a terminal on which a new line does not return
// the carriage.
func RawOutput(fd int) bool {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	return err == nil && settings.Oflag&unix.OPOST == 0
}

// EchoOff reports whether fd is a terminal that does not show what is typed, as while
// some program asks for a password or has the whole screen.
func EchoOff(fd int) bool {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	return err == nil && settings.Lflag&unix.ECHO == 0
}

// SpaceAt describes the file system that holds path.
func SpaceAt(path string) (Space, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(path, &fs)
	return Space{int64(fs.Blocks) * blockSize(&fs), int64(fs.Bavail) * blockSize(&fs), fs.Files, fs.Ffree}, err
}
