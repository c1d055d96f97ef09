package sys

import (
	"runtime"
	"syscall"
	"unsafe"
)

// On arm64 the variable arguments of a C function go on the stack. Go puts the
// fourth of six there too.
//
//go:linkname call6 syscall.syscall6
func call6(function, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// MayLookUp reports whether a process's sandbox, if it has one, lets it look up a
// Mach service. Known is false if the kernel does not say.
func MayLookUp(pid int, service string) (may, known bool) {
	const globalName, noReport = 2, 0x40000000
	const operation = "mach-lookup\x00"
	words := []byte(operation + service + "\x00")
	var pin runtime.Pinner // they are passed as numbers
	pin.Pin(&words[0])
	defer pin.Unpin()
	at := uintptr(unsafe.Pointer(&words[0]))
	answer, _, errno := call6(sandboxCheck, uintptr(pid), at, globalName|noReport, at+uintptr(len(operation)), 0, 0)
	return errno == 0 && int32(answer) == 0, errno == 0
}
