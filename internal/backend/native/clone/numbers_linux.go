package clone

// What package syscall lacks. These are the same on amd64 and arm64.
const (
	sysCloseRange     = 436
	closeRangeCloexec = 1 << 2

	capChown       = 0
	capDACOverride = 1
	capFOwner      = 3
	capFSetID      = 4
	capSetGID      = 6
	capSetUID      = 7
	capSetPCap     = 8
	capNetAdmin    = 12
	capSysChroot   = 18
	capSysPtrace   = 19
	capSysAdmin    = 21
	capSetFCap     = 31
)
