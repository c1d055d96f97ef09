//go:build !linux

// Package guest is PID 1 of a box on Linux, and is empty elsewhere.
package guest
