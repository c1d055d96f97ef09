package guest

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func archRefused() []uint32 { return nil }

// archRenames are the rename calls that take no directory descriptors.
func archRenames() []uint32 { return nil }
