package tunnel

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// hashFor is how long a run waits for its executable's hash. A large one on an
	// emulated processor then goes without.
	hashFor   = 2 * time.Second
	maxHashes = 256
	// A change time is as coarse as the kernel's tick, so a small file, which can be
	// rewritten within one, is hashed each time.
	rememberFrom = 256 << 10
)

// hashes remembers the SHA-256 of large executables under their change times,
// which no program can set.
type hashes struct {
	sync.Mutex
	known map[fileVersion]string
}

type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

// of returns "" if there is no hash to be had.
func (h *hashes) of(f *os.File) string {
	var st unix.Stat_t
	if unix.Fstat(int(f.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	if st.Size < rememberFrom {
		return hash(f, st.Size)
	}
	v := fileVersion{st.Dev, st.Ino, st.Size, st.Ctim}
	h.Lock()
	defer h.Unlock()
	sum, known := h.known[v]
	if !known {
		if sum = hash(f, st.Size); h.known == nil || len(h.known) == maxHashes {
			h.known = map[fileVersion]string{}
		}
		h.known[v] = sum
	}
	return sum
}

func hash(f *os.File, size int64) string {
	sum, content := sha256.New(), io.NewSectionReader(f, 0, size)
	for start := time.Now(); time.Since(start) < hashFor; {
		if _, err := io.CopyN(sum, content, 1<<20); errors.Is(err, io.EOF) {
			return hex.EncodeToString(sum.Sum(nil))
		} else if err != nil {
			break
		}
	}
	return ""
}
