//go:build linux

package bench

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// race returns the median milliseconds of each command, from spawn to exit.
func (p *scaleProject) race(user *syscall.Credential, commands [][]string) []float64 {
	const warmUp, rounds = 5, 201
	times := make([][]float64, len(commands))
	for p.b.Loop() {
		for round := range warmUp + rounds {
			for i, argv := range commands {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(p.env, "KEY=made-up-for-the-benchmark"), os.Stderr
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
				// Both leave the kernel cleaning up, which the next must not pay for.
				time.Sleep(20 * time.Millisecond)
				start := time.Now()
				if err := cmd.Run(); err != nil {
					p.b.Fatalf("%q: %v", argv, err)
				}
				if round >= warmUp {
					times[i] = append(times[i], time.Since(start).Seconds()*1000)
				}
			}
		}
	}
	medians := make([]float64, len(commands))
	for i, ms := range times {
		slices.Sort(ms)
		medians[i] = ms[len(ms)/2]
	}
	return medians
}
