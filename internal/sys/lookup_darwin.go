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

//go:cgo_import_dynamic libc_mach_task_self mach_task_self "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_task_get_special_port task_get_special_port "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_bootstrap_look_up bootstrap_look_up "/usr/lib/libSystem.B.dylib"

// The addresses of their trampolines, set in lookup_darwin.s.
var taskSelf, specialPort, bootstrapLookUp uintptr

// LookUpService reports whether this process gets the port of a Mach service. It
// keeps the port, and sends nothing to it.
func LookUpService(service string) bool {
	const bootstrapPort = 4
	args := &struct {
		bootstrap, found uint32
		name             [128]byte
	}{}
	copy(args.name[:len(args.name)-1], service)
	var pin runtime.Pinner
	pin.Pin(args)
	defer pin.Unpin()
	task, _, _ := call(taskSelf, 0, 0, 0)
	if failed, _, _ := call(specialPort, task, bootstrapPort, uintptr(unsafe.Pointer(&args.bootstrap))); int32(failed) != 0 {
		return false
	}
	failed, _, _ := call(bootstrapLookUp, uintptr(args.bootstrap), uintptr(unsafe.Pointer(&args.name)), uintptr(unsafe.Pointer(&args.found)))
	return int32(failed) == 0
}
