//go:build !linux

package guest

// MinLandlockABI is more than this system has.
const MinLandlockABI = 1

// LandlockABI is 0, since only Linux has Landlock.
func LandlockABI() int { return 0 }
