// Package sys holds the calls that Linux, macOS and Windows spell differently, in
// one file for each. Those that Linux and macOS spell alike are in sys/unix.
//
// Windows keeps no boxes, so there nearly everything fails with an error that is
// errors.ErrUnsupported. Nothing reports a success that it did not have.
package sys

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// SelfDigest returns "sha256:" and the digest of the program at Self.
func SelfDigest() (string, error) {
	f, err := os.Open(Self())
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}

// Peer is the process at the other end of a Unix socket.
type Peer struct {
	UID int
	PID int // 0 if it is in another namespace
}

// Space is the size of a file system, and what a user may still take of it.
type Space struct {
	Bytes, FreeBytes int64
	Files, FreeFiles uint64 // 0 if it does not count them
}
