package guest

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// vmReadDenied reports whether an outer filter denies process_vm_readv, as the
// default profile of Docker 20.10 does.
var vmReadDenied = sync.OnceValue(func() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return err != nil
})

// readMemory fills buf from a process, up to the first page that is not mapped. It
// fails with EFAULT if it can read nothing there.
func readMemory(pid int, address uint64, buf []byte) (int, error) {
	if !vmReadDenied() {
		// In two parts, since what is wanted may end just before an unmapped page.
		first := min(len(buf), pageSize-int(address%pageSize))
		local := unix.Iovec{Base: &buf[0]}
		local.SetLen(len(buf))
		got, err := unix.ProcessVMReadv(pid, []unix.Iovec{local},
			[]unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: len(buf) - first}}, 0)
		return max(got, 0), err
	}
	memory, err := openMemory(pid, unix.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer unix.Close(memory)
	if got, _ := unix.Pread(memory, buf, int64(address)); got > 0 {
		return got, nil
	}
	return 0, unix.EFAULT
}

func openMemory(pid, mode int) (int, error) {
	return unix.Open("/proc/"+strconv.Itoa(pid)+"/mem", mode|unix.O_CLOEXEC, 0)
}

// Where process_vm_readv is denied, the guest cannot read its own child, which is
// not dumpable until it has started its program. It knows that child by a hard limit
// instead, which it then lowers by a microsecond, and which no command can raise.
const birthright = unix.RLIMIT_RTTIME

// nextBirthright returns the limit that a child will be born with. It fails where
// that child could not be told from a command. Unless the box is walled, a command
// can lower the guest's limit to its own, so only the first one counts.
func (l *lineage) nextBirthright() (uint64, error) {
	var own unix.Rlimit
	if unix.Prlimit(0, birthright, nil, &own) != nil || own.Max == 0 {
		return 0, errors.New("an outer sandbox denies process_vm_readv, and the hard limit RLIMIT_RTTIME is 0; lift either")
	}
	if l.firstRight = cmp.Or(l.firstRight, own.Max); own.Max != l.firstRight {
		return 0, errors.New("a process has changed the guest's hard limit RLIMIT_RTTIME; start a new box")
	}
	return own.Max, nil
}

// takeBirthright reports whether a process still had it.
func takeBirthright(pid int, right uint64) bool {
	var theirs unix.Rlimit
	if unix.Prlimit(pid, birthright, nil, &theirs) != nil || theirs.Max != right {
		return false
	}
	theirs.Max--
	theirs.Cur = min(theirs.Cur, theirs.Max)
	return unix.Prlimit(pid, birthright, &theirs, nil) == nil
}
