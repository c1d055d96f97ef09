package vm

import (
	"errors"
	"net"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// The numbers of the machine's two serial ports. Init writes one byte to each as
// it opens it.
const controlPort, tunnelPort = "1", "2"

// order is what the supervisor tells init, which alone has privilege in the
// machine. Each gets an answer.
type order struct {
	Now  int64 // the host's clock
	Boot *bootOrder
	// Forget names shares whose cached names are to be dropped, unless in use.
	Forget []string
	Failed string // in an answer
}

// bootOrder has init mount the share and start the steward.
type bootOrder struct {
	UID, GID int
	Shares   []string
	// Descriptors is how many files virtiofsd can hold open.
	Descriptors int
	Emulated    bool
}

// control is the supervisor's end of the control port.
type control struct {
	mu   sync.Mutex
	conn net.Conn
}

const orderPatience = time.Minute

func (c *control) give(o order) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.conn.SetDeadline(time.Now().Add(orderPatience))
	channel := wire.NewChannel[order](wire.Plain{ReadWriter: c.conn})
	o.Now = time.Now().UnixNano()
	err := channel.Send(o)
	if err == nil {
		o, _, err = channel.Receive()
	}
	switch {
	case err != nil:
		_ = c.conn.Close() // a late answer must not pass for the next
		return backend.ErrGuestGone
	case o.Failed != "":
		return errors.New(text.Escape(o.Failed[:min(len(o.Failed), consoleWidth)]))
	}
	return nil
}
