//go:build !linux

// Package limits has nothing to offer but on Linux.
package limits
