package wire

// Refresh has the kernel forget the cached names of overlays, so that the box
// sees their layers as they are now. One file is attached: a stream on which
// the guest answers, with Refreshed or Failed. It may come at any time once the
// box is ready.
type Refresh struct {
	Targets []string // those of the overlays
	// Masks are covered afterwards, as by a Mount of kind Mask. Each lies in one
	// of the overlays.
	Masks []string
}

// Refreshed is the answer to Refresh. The top of the first overlay is attached.
type Refreshed struct{}
