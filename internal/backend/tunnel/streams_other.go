//go:build !unix

package tunnel

import (
	"errors"
	"os"

	"cordon/internal/wire"
)

var errNoStreams = errors.New("a command's streams cannot be led to a box from this operating system")

func (*carrier) openPipes(int64, *wire.Spawn, []*os.File) ([]int64, error) { return nil, errNoStreams }
func (*carrier) openTerminal(_, _ int64) ([]*os.File, error)               { return nil, errNoStreams }
