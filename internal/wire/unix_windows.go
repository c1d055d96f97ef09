package wire

import (
	"errors"
	"os"
)

// Unix fails on Windows, where a socket carries no descriptors.
type Unix struct{}

func NewUnix(int) *Unix                     { return new(Unix) }
func (*Unix) Close()                        {}
func (*Unix) Read([]byte) (int, error)      { return 0, errors.ErrUnsupported }
func (*Unix) Received() []*os.File          { return nil }
func (*Unix) Send([]byte, []*os.File) error { return errors.ErrUnsupported }
