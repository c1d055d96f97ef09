package egress

import (
	"errors"
	"net"
)

// relay carries bytes both ways until both directions have ended. The end of
// one is passed on as a half-close; an error ends both.
func relay(a, b net.Conn) {
	carry := func(dst, src net.Conn) {
		if pump(dst, src) != nil || closeWrite(dst) != nil {
			_ = a.Close()
			_ = b.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		carry(a, b)
	}()
	carry(b, a)
	<-done
}

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
