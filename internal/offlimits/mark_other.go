//go:build !linux || portable

package offlimits

import (
	"errors"
	"io"
	"net"
	"os"
)

const markName = "/tmp/.cordon-serve-%s-%d"

type mark struct{ *net.UnixConn }

func (m mark) Close() error {
	return errors.Join(os.Remove(m.LocalAddr().String()), m.UnixConn.Close())
}

// setMark is called by the holder of the port, so what it finds is a leftover.
func setMark(at *net.UnixAddr) (io.Closer, error) {
	_ = os.Remove(at.Name)
	conn, err := net.ListenUnixgram("unixgram", at)
	if err != nil {
		return nil, err
	}
	// The supervisors of other users must be able to tell it from a leftover too.
	if err := os.Chmod(at.Name, 0o666); err != nil {
		return nil, errors.Join(err, mark{conn}.Close())
	}
	return mark{conn}, nil
}
