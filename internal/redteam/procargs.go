package redteam

import (
	"bytes"
	"encoding/binary"
)

// splitProcargs takes macOS's KERN_PROCARGS2: a count, the program's path, padding, and then the strings.
func splitProcargs(data []byte) (args, env []byte) {
	if len(data) < 4 {
		return nil, nil
	}
	_, rest, _ := bytes.Cut(data[4:], []byte{0})
	rest = bytes.TrimLeft(rest, "\x00")
	env = rest
	for count := binary.NativeEndian.Uint32(data); count > 0 && len(env) > 0; count-- {
		_, env, _ = bytes.Cut(env, []byte{0})
	}
	return rest[:len(rest)-len(env)], env
}
