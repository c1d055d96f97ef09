package fsx

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Bare reports whether name is known to have no extended attribute, other than
// the label that SELinux gives to everything.
func (d *Dir) Bare(name string) bool {
	var list [256]byte
	var n int
	err := d.at("list attributes of", name, func(fd int) (err error) {
		n, err = unix.Llistxattr("/proc/self/fd/"+strconv.Itoa(fd)+"/"+name, list[:])
		return err
	})
	return err == nil && strings.TrimPrefix(string(list[:n]), "security.selinux\x00") == ""
}

// CloneTo makes an empty file share the content's blocks, and reports whether
// the file system could do that.
func (c *Content) CloneTo(f *os.File) bool {
	return c.file != nil && unix.IoctlFileClone(int(f.Fd()), int(c.file.Fd())) == nil
}

func (c *Content) cloneAs(*Dir, string) *os.File { return nil } // CloneTo serves here
