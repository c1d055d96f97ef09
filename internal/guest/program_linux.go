package guest

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/guard"
	"cordon/internal/wire"
)

// programs remembers the files that have been looked into, since a build starts
// the same few again and again. A nil one remembers nothing.
type programs map[version]wire.Program

// version is one state of a file, under one name.
type version struct {
	given         string
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

const maxPrograms = 256

// inspect describes the program that the guest finds at name and the caller at
// given. It fails if that is plainly none, as in most tries of a PATH search.
func (known programs) inspect(name, given string) (wire.Program, error) {
	var st unix.Stat_t
	if unix.Stat(name, &st) != nil {
		// A link or /proc can lead the caller where it does not lead the guest.
		// Such a call is reported, and left to the kernel.
		err := unix.Lstat(name, &st)
		if errors.Is(err, unix.EACCES) && strings.HasPrefix(name, "/proc/") {
			err = nil
		}
		return wire.Program{Path: given}, err
	}
	v := version{given, st.Dev, st.Ino, st.Size, st.Ctim}
	if p, ok := known[v]; ok {
		return p, nil
	}
	if !mayRun(name, st.Mode) {
		return wire.Program{Path: given}, unix.EACCES
	}
	p := lookInto(name, given)
	if len(known) == maxPrograms {
		clear(known)
	}
	if known != nil && given != "" && p.File != "" {
		known[v] = p
	}
	return p, nil
}

func mayRun(name string, mode uint32) bool {
	return mode&unix.S_IFMT == unix.S_IFREG && !errors.Is(unix.Faccessat2(unix.AT_FDCWD, name, unix.X_OK, unix.AT_EACCESS), unix.EACCES)
}

// lookInto checks the file again, by a handle. The caller may have put a link to a
// device or a pipe in its place, and no Landlock confines the thread that listens.
func lookInto(name, given string) wire.Program {
	p := wire.Program{Path: given}
	handle, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return p
	}
	defer unix.Close(handle)
	if at, err := pathOf(handle); err == nil {
		p.File = strings.TrimSuffix(at, " (deleted)")
	}
	if p.Path == "" { // by descriptor
		p.Path = p.File
	}
	if !mayRun(ownFD(handle), fileType(handle)) {
		return p
	}
	fd, err := unix.Open(ownFD(handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil { // it can be run but not read
		return p
	}
	defer unix.Close(fd)
	var head [guard.HeadSize]byte
	if size, err := unix.Read(fd, head[:]); err == nil {
		p.Interpreter = guard.Interpreter(head[:size])
	}
	return p
}

// inspect is for a program that is looked at once.
func inspect(name, given string) (wire.Program, error) { return programs(nil).inspect(name, given) }
