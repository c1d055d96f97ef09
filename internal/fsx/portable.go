//go:build !linux || portable

package fsx

import "cordon/internal/sys/unix"

// Portable is true on a system without overlays, whose volumes may read several
// spellings as one name. The build tag of that name has Linux test this code.
const Portable = true

// Chmod sets the mode of name, which must not be a link.
func (d *Dir) Chmod(name string, mode uint32) error {
	return d.at("chmod", name, func(dir int) error {
		if name == "." {
			return unix.Fchmod(dir, mode)
		}
		var st unix.Stat_t
		if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		if st.Mode&unix.S_IFMT == unix.S_IFLNK {
			return unix.ELOOP
		}
		// A link that has taken its place since is changed itself, and not followed.
		return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// MakeWhiteout marks name as deleted in an upper directory.
func (d *Dir) MakeWhiteout(name string) error { return d.Symlink(whiteoutTarget, name) }
