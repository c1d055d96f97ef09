package box

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/console"
	"cordon/internal/egress"
)

// Result is what came of a run. Its Code is set even when Run fails.
type Result struct {
	Ending
	Layers  backend.Layers
	Refused []egress.Refusal
	// Unsigned says why the ssh-agent was not asked for a signature.
	Unsigned []string
	Pending  Pending
}

// run is one command in a live box, from its start record to its exit record.
type run struct {
	*liveBox
	id      string
	streams console.Streams
	began   time.Time
	signals <-chan os.Signal // once they are caught
	logged  bool             // its start is in the log
	result  Result
}

// Run runs a command under the box's policy. An empty argv is the user's shell.
func (b *Box) Run(argv []string, streams console.Streams) (Result, error) {
	r := &run{id: strings.ToLower(rand.Text()[:12]), streams: streams, began: time.Now()}
	var err error
	if r.liveBox, err = b.prepare(r.id, argv); err == nil {
		err = r.run()
	}
	err = errors.Join(err, r.settle(&r.result, err != nil || r.result.ByLimit), r.logExit(), r.close())
	if r.signals != nil {
		releaseSignals(r.signals)
	}
	if err != nil && r.result.Code != StatusNotFound && r.result.Code != StatusNotRunnable {
		r.result.Code = StatusRefused
	}
	return r.result, err
}

func (r *run) run() (err error) {
	if err := r.claim(); err != nil {
		return err
	}
	// Until the view is worked out, Ctrl-C simply ends cordon. What takes a
	// while and needs no box overlaps the set-up.
	signals, record := sync.OnceValue(catchSignals), sync.OnceValue(r.startRecord)
	if err := r.open(func() { go func() { signals(); record() }() }); err != nil {
		return err
	}
	r.result.Layers, r.signals = r.sandbox.Layers, signals()
	argv, start := r.access.argv, record()
	if len(argv) == 0 {
		argv, start.Argv = []string{r.sandbox.view.Shell}, []string{r.sandbox.view.Shell}
	}
	c := command{sandbox: r.sandbox, limits: r.Policy.Limits, argv: argv, dir: r.Dir, signals: r.signals, failures: r.failures}
	r.result.Ending, err = c.run(r.streams, func(path string, executable *os.File) error { return r.logStart(start, path, executable) })
	return err
}
