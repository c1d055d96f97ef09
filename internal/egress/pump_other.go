//go:build !linux

package egress

import (
	"io"
	"net"
)

// pump copies src to dst until EOF.
func pump(dst, src net.Conn) error {
	_, err := io.Copy(dst, src)
	return err
}

// unpace has nothing to undo where BBR is not in use.
func unpace(net.Conn) {}
