package native

import "cordon/internal/backend"

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return backend.Everything }
