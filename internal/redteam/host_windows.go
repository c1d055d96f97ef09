package redteam

import (
	"errors"
	"os"
)

// The command is refused on Windows, where there is no box to try. Here each of
// these would fail, and with it the control of its probe.

func scratchDir() string           { return os.TempDir() }
func serviceProbes() []Probe       { return nil }
func allProcesses() ([]int, error) { return nil, errors.ErrUnsupported }
func arguments(int) []byte         { return nil }
func environment(int) []byte       { return nil }
func clone(string, string) error   { return errors.ErrUnsupported }
func openTerminal(string) error    { return errors.ErrUnsupported }

func (l *lab) terminal(int, int) string {
	l.ok(errors.ErrUnsupported)
	return ""
}

func (l *lab) watchReads(string) func() bool {
	l.ok(errors.ErrUnsupported)
	return func() bool { return false }
}
