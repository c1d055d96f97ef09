package console

import (
	"errors"
	"os"
	"syscall"

	"cordon/internal/sys/unix"
)

// No run starts on Windows: each of these fails.

const getSettings, setSettings = 0, 0

// noKey is _POSIX_VDISABLE.
const noKey = 0

func poll([]unix.PollFd, int) (int, error)      { return 0, errors.ErrUnsupported }
func newEvent() (event, trigger int, err error) { return -1, -1, errors.ErrUnsupported }
func capacity(int) (int, error)                 { return 0, errors.ErrUnsupported }
func (*input) chooseWay(*os.File)               {}
func (*input) relayExactly() bool               { return true }

// Suspend returns at once, as it does for a job that no shell can continue.
func Suspend(syscall.Signal) {}
