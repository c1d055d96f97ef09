package box

import (
	"errors"
	"os"
	"path/filepath"

	"cordon/internal/inside"
	"cordon/internal/view"
)

// Inside reports whether this process is in a box. It goes by a directory that
// only root could make on a host, or by what the kernel refuses it, and never by
// a variable alone.
func Inside() bool {
	_, err := os.Stat(view.BinDir)
	return err == nil || inFlatView() != nil
}

// Channel returns the address at which this process reaches its box's supervisor.
func Channel() string {
	if f := inFlatView(); f != nil {
		return f.Inside(view.ChannelAt)
	}
	return inside.Address
}

// inFlatView returns the view that this process is in, or nil. The file beside
// cordon's own folder is the user's and open to them, so only walls can keep it shut.
func inFlatView() *view.Flat {
	f := &view.Flat{Own: os.Getenv(view.OwnVariable)}
	if !filepath.IsAbs(f.Own) {
		return nil
	}
	shut := filepath.Join(filepath.Dir(f.Own), shutFile)
	info, err := os.Lstat(shut)
	if err != nil || info.Mode() != 0o400 || ownerOf(info) != os.Geteuid() {
		return nil
	}
	file, err := os.Open(shut)
	if _ = file.Close(); !errors.Is(err, os.ErrPermission) {
		return nil
	}
	return f
}
