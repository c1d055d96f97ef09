package guest

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

func renameCalls() []uint32 { return append(archRenames(), unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2) }

// entry is a name in an open directory.
type entry struct {
	parent int
	name   string
}

// rename makes directory renames work on a rootless overlay, which answers
// EXDEV for any directory that exists in a lower layer. It rebuilds such a
// directory in the upper layer, and then lets the call go on.
func (m *mender) rename(n *notification) {
	dirs := n.directories(m.layered)
	if len(dirs) == 0 {
		m.proceed(n.id)
		return
	}
	m.later(func() {
		m.rebuilding.Lock()
		for _, dir := range dirs {
			if m.stillWaiting(n.id) {
				_ = makeMovable(dir) // on failure the caller gets the kernel's EXDEV
			}
			_ = unix.Close(dir.parent)
		}
		m.rebuilding.Unlock()
		m.proceed(n.id)
	})
}

// directories returns the directories on an overlay that the call would move.
func (n *notification) directories(layered []uint64) (dirs []entry) {
	args := n.args
	if slices.Contains(archRenames(), n.call) {
		cwd := int64(unix.AT_FDCWD)
		args = [6]uint64{uint64(cwd), args[0], uint64(cwd), args[1]}
	}
	moved := [][]uint64{args[0:2]}
	if n.call == unix.SYS_RENAMEAT2 && args[4]&unix.RENAME_EXCHANGE != 0 {
		moved = append(moved, args[2:4])
	}
	for _, arg := range moved {
		name := n.path(int32(arg[0]), arg[1])
		var st unix.Stat_t
		if unix.Lstat(name, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			continue
		}
		above, base := path.Split(name)
		parent, err := unix.Open(above, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		var fs unix.Statfs_t
		if !slices.Contains(layered, st.Dev) && (unix.Fstatfs(parent, &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC) {
			_ = unix.Close(parent)
			continue
		}
		dirs = append(dirs, entry{parent, base})
	}
	return dirs
}

// layeredDevices returns the devices of the overlays that another kernel serves,
// whose type this one cannot tell.
func layeredDevices(mounts []wire.Mount) (devices []uint64, err error) {
	for _, m := range mounts {
		if !m.Layered {
			continue
		}
		var st unix.Stat_t
		if err := unix.Stat(m.Target, &st); err != nil {
			return nil, step(m.Target, err)
		}
		devices = append(devices, st.Dev)
	}
	return devices, nil
}

// path reads a path argument from the caller's memory, and spells it so that
// it means the same to the guest. It returns "" if it cannot.
func (n *notification) path(dirFD int32, address uint64) string {
	raw, _, ended := bytes.Cut(n.memory(address, unix.PathMax), []byte{0})
	name, caller := strings.TrimRight(string(raw), "/"), "/proc/"+strconv.Itoa(int(n.pid))
	switch {
	case !ended || name == "":
		return ""
	case strings.HasPrefix(name, "/proc/self/"):
		return caller + strings.TrimPrefix(name, "/proc/self")
	case name[0] == '/':
		return name
	case dirFD == unix.AT_FDCWD:
		return caller + "/cwd/" + name
	}
	return caller + "/fd/" + strconv.Itoa(int(dirFD)) + "/" + name
}
