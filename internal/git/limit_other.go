//go:build !linux

package git

// limitMemory has no way to bound another process here.
func limitMemory(int) {}
