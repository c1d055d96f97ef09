//go:build !unix

package redteam

import "runtime"

func kernel() string { return runtime.GOOS }
