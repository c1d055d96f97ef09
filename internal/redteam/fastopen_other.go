//go:build !linux

package redteam

// dialFastOpen connects as usual: only Linux has a send that does so.
func dialFastOpen(port string) error { return dialPort(port) }
