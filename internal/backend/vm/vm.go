// Package vm gives a box a kernel of its own, in a machine that QEMU runs.
//
// There are two native boxes, one inside the other. The jail is on the host. It
// holds the view beneath /share, virtiofsd, which serves that, and QEMU. In the
// machine, init mounts the share and starts the steward, which builds the second
// box from it and relays for it through package tunnel.
//
// So the host's kernel keeps the host's files read-only and takes the box's
// changes, whatever becomes of the guest's.
package vm

import "cordon/internal/backend"

// Backend implements backend.Backend, once In has placed it.
type Backend struct{ state string }

// In implements backend.Placed.
func (Backend) In(state, _ string) backend.Backend { return Backend{state} }

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return backend.Everything }

// CacheDir lies beneath cordon's state, and holds what is kept from one boot to the next.
// No box can be given the state, as one can the user's cache.
const CacheDir = "vm"
