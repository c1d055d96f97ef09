package fsx

import (
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// Resolve follows the links in an absolute path, one name at a time. readlink
// returns "" for a name that is to stay as it is, so the caller decides what may
// be missing and which links may be followed.
func Resolve(path string, readlink func(path string) (target string, err error)) (string, error) {
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, err := readlink(next)
		switch {
		case err != nil:
			return "", err
		case target == "":
			at = next
			continue
		case links == maxLinks:
			return "", syscall.ELOOP
		case filepath.IsAbs(target):
			at = "/"
		}
		links++
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, nil
}
