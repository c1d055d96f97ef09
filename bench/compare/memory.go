//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// memory measures one warm box that has served a run and is idle.
func (l *lab) memory() error {
	s, err := l.site("memory", fill(100))
	if err != nil {
		return err
	}
	if err := s.sh("cordon up --allow api.test --secret KEY@api.test; cordon run -- true"); err != nil {
		return err
	}
	time.Sleep(2 * time.Second)
	mb, processes := l.held()
	fmt.Printf("| An idle warm box, %d processes | %.1f MB | | | %s |\n", processes, mb, verdict("25 MB", mb < 25))
	return s.sh("cordon down")
}

// many starts boxes all at once, and runs a command in each.
func (l *lab) many() error {
	s, err := l.site("many", fill(100))
	if err != nil {
		return err
	}
	var perBox []float64
	for _, count := range []int{50, 100, 200} {
		each := func(script string) error {
			errs := make([]error, count)
			var all sync.WaitGroup
			for i := range count {
				all.Go(func() { errs[i] = s.sh(fmt.Sprintf("box=box%d; %s", i, script)) })
			}
			all.Wait()
			return errors.Join(errs...)
		}
		err := each(`cordon up -b $box; [ "$(cordon run -b $box -- printenv CORDON_BOX)" = $box ]`)
		time.Sleep(2 * time.Second)
		mb, _ := l.held()
		if err = errors.Join(err, each("cordon down -b $box")); err != nil {
			return err
		}
		perBox = append(perBox, mb/float64(count))
		ratio := perBox[len(perBox)-1] / perBox[0]
		fmt.Printf("| %d boxes at once, all answering | %.1f MB each | | %.2f | %s |\n", count, mb/float64(count), ratio, verdict("linear", ratio <= 1.1))
	}
	return nil
}

// held adds up the proportional set sizes of cordon's processes, so that a page
// which they share counts once.
func (l *lab) held() (mb float64, processes int) {
	binary, _ := os.Stat(l.root + "/bin/cordon")
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if exe, err := os.Stat(dir + "/exe"); err != nil || !os.SameFile(exe, binary) {
			continue
		}
		rollup, _ := os.ReadFile(dir + "/smaps_rollup")
		if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found {
			kb, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			mb, processes = mb+kb/1024, processes+1
		}
	}
	return mb, processes
}
