//go:build !linux

package policy

func hostMemory() int64 { return 0 } // the vm backend runs only on Linux
