package box

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/sys/unix"
)

const (
	// rememberFrom is the size from which hashing costs more than a look-up.
	rememberFrom = 256 << 10
	// maxHashed keeps a huge sparse file from stalling a run before it starts.
	maxHashed = 4 << 30
)

// hashExecutable returns the SHA-256 of f, or "" if there is none to be had.
// That of a large file is remembered under its change time, which no program
// can set.
func (b *Box) hashExecutable(f *os.File) string {
	var st unix.Stat_t
	if f == nil || unix.Fstat(int(f.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Size > maxHashed {
		return ""
	}
	memo := filepath.Join(b.Host.State, "hashes", fmt.Sprintf("%x-%x-%x-%x", st.Dev, st.Ino, st.Size, st.Ctim.Nano()))
	if st.Size >= rememberFrom {
		if known, _ := os.ReadFile(memo); len(known) == 2*sha256.Size {
			return string(known)
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(f, 0, st.Size)); err != nil {
		return ""
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if st.Size >= rememberFrom && os.MkdirAll(filepath.Dir(memo), 0o700) == nil {
		_ = os.WriteFile(memo, []byte(sum), 0o600)
	}
	return sum
}
