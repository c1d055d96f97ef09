//go:build unix && !linux

package tunnel

import (
	"io"
	"os"

	"cordon/internal/backend/tunnel/mux"
)

// offerInput reads ahead of the command, since only Linux can peek at a pipe.
func offerInput(to *mux.Channel, from *os.File) (receipts io.Writer) {
	go sendRest(to, from)
	return io.Discard
}
