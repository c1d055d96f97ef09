//go:build !linux

// Package reaper has nothing to offer but on Linux.
package reaper
