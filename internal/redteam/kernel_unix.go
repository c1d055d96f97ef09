//go:build unix

package redteam

import "golang.org/x/sys/unix"

// kernel names the running kernel, down to its build.
func kernel() string {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad address
	return unix.ByteSliceToString(u.Sysname[:]) + " " + unix.ByteSliceToString(u.Release[:]) + " " + unix.ByteSliceToString(u.Version[:])
}
