package farterm

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// word holds a Termios's flags.
type word = uint32

// noKey is _POSIX_VDISABLE.
const noKey = 0

var errRecord = errors.New("a malformed record was sent to a terminal")

// Master applies the records that are written to it to a real master.
type Master struct {
	file *os.File
	rest []byte // the start of a record
}

// NewMaster leaves file the caller's to close.
func NewMaster(file *os.File) *Master { return &Master{file: file} }

// Write fails only for a malformed record. A terminal that has been hung up drops
// what it is sent, since its last output may still be on the way.
func (m *Master) Write(p []byte) (int, error) {
	rest := append(m.rest, p...) //nolint:gocritic // it goes back to m.rest below
	for len(rest) >= 2 && len(rest) >= 2+int(rest[1]) {
		end := 2 + int(rest[1])
		if !m.apply(rest[0], rest[2:end]) {
			return 0, errRecord
		}
		rest = rest[end:]
	}
	m.rest = append(m.rest[:0], rest...)
	return len(p), nil
}

func (m *Master) apply(kind byte, body []byte) bool {
	switch {
	case kind == recordKeys:
		_, _ = m.file.Write(body)
	case kind == recordSize && len(body) == 8:
		var size unix.Winsize
		_, _ = binary.Decode(body, binary.LittleEndian, &size)
		m.control(func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &size) })
	case kind == recordModes && len(body) == len(flagsOf(new(unix.Termios)))+len(specialKeys())+2:
		m.control(func(fd int) { setModes(fd, body) })
	default:
		return false
	}
	return true
}

func (m *Master) control(do func(fd int)) {
	if raw, err := m.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { do(int(fd)) })
	}
}

func setModes(fd int, body []byte) {
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return
	}
	flags := flagsOf(settings)
	for i, f := range flags {
		if *f.word &^= f.bit; body[i] != 0 {
			*f.word |= f.bit
		}
	}
	for i, key := range append(specialKeys(), unix.VMIN, unix.VTIME) {
		settings.Cc[key] = body[len(flags)+i]
	}
	_ = unix.IoctlSetTermios(fd, unix.TCSETS, settings)
}
