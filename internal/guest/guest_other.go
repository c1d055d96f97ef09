//go:build !linux

// Package guest is cordon inside a box: it starts commands, and ends whatever is
// left. On macOS that is ServeBelted. Windows has none.
package guest
