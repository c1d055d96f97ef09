package mountinfo

import "golang.org/x/sys/unix"

// Read returns the table as it is now. macOS mounts only whole file systems.
func Read() (Table, error) {
	n, err := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	if err != nil {
		return nil, err
	}
	mounts := make([]unix.Statfs_t, n+8) // some may have come since
	if n, err = unix.Getfsstat(mounts, unix.MNT_NOWAIT); err != nil {
		return nil, err
	}
	t := make(Table, n)
	for i := range t {
		t[i] = Mount{Root: "/", Point: unix.ByteSliceToString(mounts[i].Mntonname[:]), Type: unix.ByteSliceToString(mounts[i].Fstypename[:])}
	}
	return t, nil
}
