package backend

import (
	"errors"

	"cordon/internal/wire"
)

// Imaged is a Guest whose system is an image's. An engine makes its mounts, so it
// starts only once they are known, and before SetUp.
type Imaged interface {
	Boot(Boot) (Booted, error)
}

// Boot is what an Imaged guest starts with.
type Boot struct {
	Hostname   string
	Mounts     []wire.Mount
	User, Home string // for /etc/passwd
	State      string // cordon's state directory
}

// Booted describes the image that runs.
type Booted struct {
	Engine string
	// Image is as the policy names it. ID is set where that is no pin.
	Image, ID string
	Env       []string
	Shell     string
	Root      bool // its processes have the id 0
}

// ErrRestless is Pause's error for a box that has processes, and no way to hold them.
var ErrRestless = errors.New("something runs in the box, and its backend cannot pause it here")
