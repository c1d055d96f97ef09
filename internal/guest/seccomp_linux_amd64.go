package guest

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

func archRefused() []uint32 {
	return []uint32{unix.SYS_IOPL, unix.SYS_IOPERM, unix.SYS_MODIFY_LDT, unix.SYS_USELIB}
}

// archRenames are the rename calls that take no directory descriptors.
func archRenames() []uint32 { return []uint32{unix.SYS_RENAME} }
