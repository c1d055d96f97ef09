//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"
)

// entrant is one row of a race.
type entrant struct {
	name    string
	target  float64 // the highest ratio to the first entrant that passes; 0 for none
	command func() *exec.Cmd
	before  func() error // if set, runs before each round, off the clock
}

// race times each entrant once a round, from spawn to exit, and prints the
// rows. The order is shuffled, so that none always follows the same neighbour.
func race(warmUp, rounds int, entrants ...entrant) error {
	times := make([][]float64, len(entrants))
	order := rand.New(rand.NewPCG(1, 2))
	for round := range warmUp + rounds {
		for _, i := range order.Perm(len(entrants)) {
			ms, err := entrants[i].time()
			if err != nil {
				return err
			}
			if round >= warmUp {
				times[i] = append(times[i], ms)
			}
		}
	}
	for i, e := range entrants {
		fmt.Println(row(e, times[i], quantile(times[0], 0.5)))
	}
	return nil
}

func (e entrant) time() (ms float64, err error) {
	if e.before != nil {
		if err := e.before(); err != nil {
			return 0, err
		}
	}
	// A file and not a pipe, so that nothing here waits on a copy.
	said, err := os.CreateTemp("", "cordon-compare-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(said.Name())
	defer said.Close()
	cmd := e.command()
	cmd.Stderr = said
	// Each leaves the kernel cleaning up, which the next must not pay for.
	time.Sleep(30 * time.Millisecond)
	start := time.Now()
	if err := cmd.Run(); err != nil {
		text, _ := os.ReadFile(said.Name())
		return 0, fmt.Errorf("%s: %w: %.2000s", e.name, err, text)
	}
	return time.Since(start).Seconds() * 1000, nil
}

func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	low := int(at)
	return sorted[low] + (at-float64(low))*(sorted[min(low+1, len(sorted)-1)]-sorted[low])
}

func row(e entrant, ms []float64, reference float64) string {
	median, unit, per := quantile(ms, 0.5), "ms", 1.0
	if median >= 2000 {
		unit, per = "s", 1000
	}
	target := ""
	if e.target != 0 {
		target = verdict(fmt.Sprintf("%.2f", e.target), median/reference <= e.target)
	}
	return fmt.Sprintf("| %s | %.1f %s | %.1f to %.1f | %.2f | %s |",
		e.name, median/per, unit, quantile(ms, 0.25)/per, quantile(ms, 0.75)/per, median/reference, target)
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}
