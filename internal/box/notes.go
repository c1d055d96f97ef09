package box

import (
	"slices"
	"sync"
)

// mostUnheard bounds the lines that wait for a run.
const mostUnheard = 20

// notes are what a detached keeper has to say. They go to the runs under way or,
// if there are none, to the next.
type notes struct {
	mu        sync.Mutex
	starter   func(string) // hears them instead, until the box is up
	listeners []*func(string)
	unheard   []string
}

func (n *notes) say(line string) {
	n.mu.Lock()
	listeners := slices.Clone(n.listeners)
	if starter := n.starter; starter != nil {
		listeners = append(listeners, &starter)
	}
	if len(listeners) == 0 && len(n.unheard) < mostUnheard {
		n.unheard = append(n.unheard, line)
	}
	n.mu.Unlock()
	for _, hear := range listeners {
		(*hear)(line)
	}
}

func (n *notes) detach() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.starter = nil
}

func (n *notes) listen(hear func(string)) (stop func()) {
	n.mu.Lock()
	unheard := n.unheard
	n.listeners, n.unheard = append(n.listeners, &hear), nil
	n.mu.Unlock()
	for _, line := range unheard {
		hear(line)
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.listeners = slices.DeleteFunc(n.listeners, func(other *func(string)) bool { return other == &hear })
	}
}
