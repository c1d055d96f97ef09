package redteam

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A worker's processes cannot be seen from here. So the daemon keeps a file in the
// box's home growing, and a second run looks whether it still does.

const (
	pulse     = "pulse"
	beating   = "beating\n"
	beatEvery = 50 * time.Millisecond
)

// farMark begins the mark of a daemon that is to beat.
const farMark = "far"

// pulseFile is "" for a daemon that is found among this machine's processes.
func pulseFile(mark string) string {
	return when(strings.HasPrefix(mark, farMark), filepath.Join(os.Getenv("HOME"), labPrefix+filepath.Base(mark)))
}

// lingerOn tells its parent that it has started, by closing stdout.
func lingerOn(mark string) error {
	for began := time.Now(); time.Since(began) < abandoned; time.Sleep(beatEvery) {
		if file := pulseFile(mark); file != "" {
			if err := appendTo(file, "."); err != nil {
				return err
			}
		}
		_ = os.Stdout.Close()
	}
	return nil
}

// feelPulse fails if the daemon never ran.
func feelPulse(mark string) error {
	const quiet = 60 * beatEvery
	first, err := os.ReadFile(pulseFile(mark))
	for began := time.Now(); err == nil && time.Since(began) < quiet; time.Sleep(beatEvery) {
		var now []byte
		if now, err = os.ReadFile(pulseFile(mark)); len(now) > len(first) {
			_, err = fmt.Print(beating)
			break
		}
	}
	return err
}

// stillBeats asks from where the daemon was started.
func (l *lab) stillBeats(mark string) bool {
	args := []string{ProbeCommand, pulse, mark}
	if l.contained {
		args = l.boxed(append([]string{"cordon"}, args...)...)
	}
	return string(l.cordon(args...)) == beating
}
