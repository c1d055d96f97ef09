// Package unix is the part of golang.org/x/sys/unix that cordon uses on both Linux
// and macOS, under the same names, so that the code which uses it also builds for
// Windows. There every call fails with an error that is errors.ErrUnsupported.
//
// A new name gets a line in a _unix.go file and one in a _windows.go file. A file
// that is for one system only imports golang.org/x/sys/unix itself.
package unix
