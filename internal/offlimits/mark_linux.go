//go:build !portable

package offlimits

import (
	"io"
	"net"
)

const markName = "@cordon-serve/%s/%d"

func setMark(at *net.UnixAddr) (io.Closer, error) { return net.ListenUnixgram("unixgram", at) }
