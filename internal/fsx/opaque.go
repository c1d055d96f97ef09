package fsx

import "cordon/internal/sys/unix"

const opaqueAttr = "user.overlay.opaque"

// Opaque reports whether d, in an overlay's upper directory, hides the
// directory beneath it.
func (d *Dir) Opaque() bool {
	if d == nil {
		return false
	}
	var value [2]byte
	n, err := unix.Fgetxattr(d.fd, opaqueAttr, value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

// SetOpaque makes the directory name hide the one beneath it.
func (d *Dir) SetOpaque(name string) error {
	sub, err := d.Sub(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.MakeOpaque()
}

// ClearOpaque makes an opaque directory a plain one.
func (d *Dir) ClearOpaque() error {
	return d.at("clear the opaque mark of", ".", func(fd int) error { return unix.Fremovexattr(fd, opaqueAttr) })
}

// MakeOpaque has d hide the directory beneath it.
func (d *Dir) MakeOpaque() error {
	return d.at("set the opaque mark of", ".", func(fd int) error { return unix.Fsetxattr(fd, opaqueAttr, []byte("y"), 0) })
}
