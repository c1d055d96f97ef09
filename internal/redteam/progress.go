package redteam

import (
	"fmt"
	"io"
	"sync"
)

// counting is try, with a line to w after each of so many probes.
func counting(w io.Writer, total int, try func(Probe) (outcome, error)) func(Probe) (outcome, error) {
	if w == nil {
		return try
	}
	var mu sync.Mutex
	done := 0
	return func(p Probe) (outcome, error) {
		o, err := try(p)
		mu.Lock()
		defer mu.Unlock()
		done++
		fmt.Fprintf(w, "cordon: tried %s (%d of %d)\n", p.Name, done, total)
		return o, err
	}
}
