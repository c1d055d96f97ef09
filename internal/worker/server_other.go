//go:build !linux

package worker

import (
	"context"
	"net/netip"

	"cordon/internal/fault"
)

// Serve needs Linux.
func Serve(context.Context, Config, func(netip.AddrPort, Key)) error {
	return fault.New("a worker runs only on Linux").Hint("run it there, and pair this machine with it")
}
