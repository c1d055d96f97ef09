//go:build !linux

package container

import "errors"

// process would be a container's first process, but here that is always in a VM.
type process struct{}

func findLocal(launch) *process               { return nil }
func (*process) id() int                      { return 0 }
func (*process) name() string                 { return "" }
func (*process) facts(said facts) facts       { return said }
func (*process) kill() bool                   { return false }
func (*process) release()                     {}
func (*process) pause() (func(), int, error)  { return nil, 0, errors.ErrUnsupported }
func namespaces(string) map[string]string     { return nil }
func confinement(string, int) map[string]bool { return nil }
func ownUlimits() []string                    { return nil }

// Steward does nothing: only cordon for Linux runs in a container.
func Steward() {}
