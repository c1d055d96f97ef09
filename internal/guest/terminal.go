//go:build unix

package guest

import "os"

// NewTerminal opens both sides of a pseudo-terminal, for use outside a box.
func NewTerminal() (master, terminal *os.File, err error) { return newTerminal() }
