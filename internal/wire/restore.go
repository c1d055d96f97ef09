package wire

// Restore has the guest make those of some mounts that are missing. The kernel
// takes a mount away when the host replaces the file beneath it. One file is
// attached: a stream on which the guest answers, with Restored or Failed.
type Restore struct {
	// Mounts are of the kinds Pin, Frozen, Mask and Bind. The Source of a Bind is
	// a path in the box, and is shown read-only.
	Mounts []Mount
}

// Restored is the answer to Restore.
type Restored struct {
	Made []string // the targets of the mounts that were missing
	Busy bool     // the box has processes
}
