//go:build !linux

package redteam

import "errors"

// The calls are Linux's, so elsewhere the control fails and nothing is shown.

func plantCalls(*lab) canary { return canary{reached: func() string { return "" }} }

func makeCalls(string) error { return unmade(errors.New("these calls are Linux's")) }
