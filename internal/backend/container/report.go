package container

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
)

// question and report are exchanged once, before the tunnel opens and before any
// program of the image's has run.
type question struct {
	Version  int // of package wire
	Targets  []string
	Landlock bool
}

type report struct {
	Version int
	Env     []string
	Shell   string
	Places  []place  // one for each of the targets
	Devices []string // the names in /dev
	Facts   facts
}

// place is what the container has at a mount's target.
type place struct {
	Real  string // the path, with the image's links followed
	Inode uint64
	Owner owner
}

// facts are what a kernel says of a container's first process.
type facts struct {
	Mounts     string // its mountinfo
	Limits     limits
	Routed     bool              // its network leads somewhere
	Namespaces map[string]string // by their names in /proc
	// Unprivileged says that its user is not the machine's root, in a user namespace.
	Unprivileged bool
}

const maxFrame = 4 << 20

func send(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// receive reads no byte beyond its frame.
func receive(r io.Reader, into any) error {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return err
	}
	if size > maxFrame {
		return errors.New("something else is printed on the container's stream")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
