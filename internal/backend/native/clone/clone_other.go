//go:build !linux

// Package clone starts a guest early on Linux, and does nothing elsewhere.
package clone

import (
	"hash/crc32"
	"strconv"
)

// Sign returns the file, beneath cordon's state directory, which says that a box
// of the project at root is warm. Here nothing looks for it before main.
func Sign(root, box string) string {
	return "warm/" + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(root))), 16) + "-" + box
}
