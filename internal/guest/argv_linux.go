package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/wire"
)

// The most that is read of a command line.
const (
	maxArgs     = 4096
	maxArgBytes = 128 << 10
)

const pageSize = 4096 // or a fraction of the real one

// reader reads exec calls from their callers' memory. Arguments lie close
// together, so it fetches whole pages and keeps the last few.
type reader struct {
	pid   int
	at    [4]uint64
	pages [4][pageSize]byte
	count int // of pages fetched for this call
	known programs
}

// exec returns what a call would start, or the error that it would end in.
func (r *reader) exec(n *notification) (e wire.Exec, err error) {
	if r.known == nil {
		r.known = programs{}
	}
	if e, err = r.read(n); errors.Is(err, unix.EPERM) {
		// The caller is not dumpable.
		withTracing(func() { e, err = r.read(n) })
	}
	if errors.Is(err, unix.EPERM) {
		return wire.Exec{Unread: true, Caller: clone.ReadProc(strconv.Itoa(int(n.pid)) + "/comm")}, nil
	}
	return e, err
}

func (r *reader) read(n *notification) (e wire.Exec, err error) {
	r.pid, r.count = int(n.pid), 0
	dir, name, argv, flags := int32(unix.AT_FDCWD), n.args[0], n.args[1], uint64(0)
	if n.call == unix.SYS_EXECVEAT {
		dir, name, argv, flags = int32(n.args[0]), n.args[1], n.args[2], n.args[4]
	}
	given, cut, err := r.text(name, unix.PathMax)
	switch {
	case err != nil:
		return e, err
	case cut:
		return e, unix.ENAMETOOLONG
	case given == "" && flags&unix.AT_EMPTY_PATH == 0:
		return e, unix.ENOENT
	}
	at := n.resolve(given)
	if dir != unix.AT_FDCWD && !path.IsAbs(given) {
		fd, err := n.descriptor(int(dir))
		if err != nil && walled {
			fd, err = n.handle(dir)
		}
		if errors.Is(err, unix.EBADF) {
			return e, err
		} else if err != nil {
			return e, unix.EPERM
		}
		defer unix.Close(fd)
		at = strings.TrimSuffix("/proc/self/fd/"+strconv.Itoa(fd)+"/"+given, "/")
	}
	if e.Program, err = r.known.inspect(at, given); err != nil {
		return e, err
	}
	e.Argv, e.Cut, err = r.list(argv)
	return e, err
}

// from returns the caller's memory from an address to the end of its page.
func (r *reader) from(address uint64) ([]byte, error) {
	offset := address % pageSize
	for i := range min(r.count, len(r.at)) {
		if r.at[i] == address-offset {
			return r.pages[i][offset:], nil
		}
	}
	i := r.count % len(r.at)
	_, err := readMemory(r.pid, address-offset, r.pages[i][:])
	if errors.Is(err, unix.EFAULT) {
		return nil, err
	} else if err != nil {
		return nil, unix.EPERM
	}
	r.at[i] = address - offset
	r.count++
	return r.pages[i][offset:], nil
}

// text reads a C string, up to limit bytes of it.
func (r *reader) text(address uint64, limit int) (s string, cut bool, err error) {
	var b strings.Builder
	for {
		page, err := r.from(address + uint64(b.Len()))
		if err != nil {
			return "", false, err
		}
		part, _, ended := bytes.Cut(page, []byte{0})
		if b.Write(part); b.Len() > limit {
			return b.String()[:limit], true, nil
		}
		if ended {
			return b.String(), false, nil
		}
	}
}

func (r *reader) pointer(address uint64) (uint64, error) {
	var word [8]byte
	for got := 0; got < len(word); {
		page, err := r.from(address + uint64(got))
		if err != nil {
			return 0, err
		}
		got += copy(word[got:], page)
	}
	return binary.NativeEndian.Uint64(word[:]), nil
}

// list reads an argv.
func (r *reader) list(address uint64) (argv []string, cut bool, err error) {
	for room := maxArgBytes; address != 0 && !cut; address += 8 {
		at, err := r.pointer(address)
		if err != nil || at == 0 {
			return argv, false, err
		}
		if len(argv) == maxArgs {
			return argv, true, nil
		}
		var arg string
		if arg, cut, err = r.text(at, room); err != nil {
			return nil, false, err
		}
		argv, room = append(argv, arg), room-len(arg)
	}
	return argv, cut, nil
}

// resolve spells a path of the caller's so that it means the same to the guest.
func (n *notification) resolve(name string) string {
	caller := "/proc/" + strconv.Itoa(int(n.pid))
	if !path.IsAbs(name) {
		return caller + "/cwd/" + name
	}
	clean := path.Clean(name)
	for _, own := range [...][2]string{{"/proc/self/", "/"}, {"/proc/thread-self/", "/"}, {"/dev/fd/", "/fd/"}} {
		if rest, ok := strings.CutPrefix(clean, own[0]); ok {
			return caller + own[1] + rest
		}
	}
	if bare && !sharesRoot(caller) {
		return caller + "/root" + name
	}
	return name
}
