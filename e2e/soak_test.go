//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestSoak puts a box through runs, joins, ups, downs and applies, alone and at
// once, and kills one of the processes that make them now and then. Each user
// takes half. CORDON_SOAK is "full" or "RUNS,KILLS". CORDON_SOAK_SEED chooses the
// steps, but not how they interleave.
func TestSoak(t *testing.T) {
	runs, kills := 100, 30
	size := os.Getenv("CORDON_SOAK")
	if size == "full" {
		runs, kills = 10_000, 1_000
	} else if _, err := fmt.Sscanf(size, "%d,%d", &runs, &kills); size != "" && err != nil {
		t.Fatalf("CORDON_SOAK is %q; want full, or RUNS,KILLS", size)
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CORDON_SOAK_SEED"), "1"), 10, 64)
	must(t, err)
	t.Parallel()
	for i, who := range []string{"user", "root"} {
		t.Run(who, func(t *testing.T) {
			if t.Parallel(); who == "root" {
				needRoot(t)
			}
			if !isApart() {
				runApart(t)
				return
			}
			s := newSoak([]func(*testing.T) *world{asUser, asRoot}[i](t), rand.New(rand.NewPCG(seed, uint64(i))))
			s.churn(runs*4/10, kills*4/10)
			s.keepOne(runs/10, kills/10)
			s.expectLogged()
			t.Logf("%d runs, and %d kills %v; %v", s.runs, s.kills, s.killed, s.done)
		})
	}
}

type soak struct {
	*world
	*aftermath
	*soakLedger
	random *rand.Rand
	keeper int  // of the warm box, or 0
	spared bool // the keeper is not to be killed
	// runs counts those that returned 0 with no kill about, and kills those that hit.
	runs, kills  int
	killed, done map[string]int
	// takes is how long each kind of command has lately taken.
	takes map[string]time.Duration
}

func newSoak(w *world, random *rand.Rand) *soak {
	s := &soak{world: w, random: random, killed: map[string]int{}, done: map[string]int{}, takes: map[string]time.Duration{}}
	s.soakLedger = newSoakLedger(w)
	w.gitInit()
	s.aftermath = newAftermath(w)
	s.round(false, "run")
	return s
}

// soakStep is one cordon command.
type soakStep struct {
	kind           string
	edit           *soakEdit // nil unless it is a run
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	took           time.Duration
}

func (s *soak) step(kind string) *soakStep {
	step, args := &soakStep{kind: kind}, []string{kind}
	switch kind {
	case "run":
		step.edit = s.nextEdit(s.random)
		args = runArgs(step.edit.script, [][]string{nil, {"-q"}}[s.random.IntN(2)])
	case "throwaway":
		args = runArgs("echo dropped > throwaway", []string{"--rm"})
	}
	step.cmd = s.command("cordon", args...)
	step.cmd.Stdout, step.cmd.Stderr = &step.stdout, &step.stderr
	return step
}

// round starts commands at once and waits for them. With kill, the first of them
// or the warm box's keeper is killed at some point of the first one's life.
func (s *soak) round(kill bool, kinds ...string) {
	s.t.Helper()
	s.editOnHost(s.random)
	finished := s.finishedSoFar()
	var steps []*soakStep
	ended := make(chan struct{})
	for _, kind := range kinds {
		steps = append(steps, s.step(kind))
	}
	began := time.Now()
	for _, step := range steps {
		must(s.t, step.cmd.Start())
		go func() {
			_ = step.cmd.Wait()
			step.took = time.Since(began)
			ended <- struct{}{}
		}()
	}
	victim := ""
	if kill {
		time.Sleep(time.Duration(s.random.Float64()*float64(s.takes[kinds[0]])) - time.Since(began))
		victim = s.kill(steps[0])
	}
	for range steps {
		<-ended
	}
	for _, step := range steps {
		s.judge(step, kill, slices.Contains(kinds, "down"), finished)
	}
	if victim != "" && (victim == "keeper" || !steps[0].cmd.ProcessState.Exited()) {
		s.kills++
		s.killed[victim]++
	}
	if kill {
		s.round(false, "run")
		s.cordon("verify").ok()
	}
	if kill || slices.Contains(kinds, "up") || slices.Contains(kinds, "down") {
		s.findKeeper()
	}
}

func (s *soak) findKeeper() {
	s.keeper = 0
	if live := s.liveState(); live != nil {
		s.keeper = live.Keeper
	}
}

func (s *soak) kill(first *soakStep) (victim string) {
	if s.keeper != 0 && !s.spared && s.random.IntN(2) == 0 && isRunning(s.keeper) && syscall.Kill(s.keeper, syscall.SIGKILL) == nil {
		return "keeper"
	}
	_ = first.cmd.Process.Kill()
	if first.kind == "run" && s.keeper != 0 {
		return "joiner"
	}
	return first.kind
}

// judge allows a command to fail only if the box was ended under it.
func (s *soak) judge(step *soakStep, kill, down bool, finished int) {
	s.t.Helper()
	r := result{s.t, step.cmd.Args, step.cmd.ProcessState.ExitCode(), step.stdout.String(), step.stderr.String()}
	r.omits("panic", "goroutine")
	if step.edit != nil {
		s.note(step.edit, r)
	}
	isRun := step.kind == "run" || step.kind == "throwaway"
	switch {
	case r.code == 0:
		s.done[step.kind]++
		s.takes[step.kind] = (3*cmp.Or(s.takes[step.kind], step.took) + step.took) / 4
		if isRun && !kill {
			s.runs++
		}
		if step.kind == "apply" {
			s.expectApplied(finished)
		}
	case kill && r.code == -1:
	case kill && step.kind == "run":
		r.exits(125).says("ended unexpectedly")
	case down && step.kind == "run":
		r.exits(125).says("taken down")
	case step.kind == "up" && strings.Contains(r.stderr, "kept by a run"): // for over three seconds, under load
	case step.kind == "up" && down && strings.Contains(r.stderr, "taken down"):
	default:
		r.ok()
	}
}

func (s *soak) pick(rounds ...string) []string {
	return strings.Fields(rounds[s.random.IntN(len(rounds))])
}

// due spreads the kills evenly over the runs.
func (s *soak) due(runs, kills int) bool {
	return s.kills < kills && s.kills*runs <= s.runs*kills
}

// churn lets the box come and go.
func (s *soak) churn(runs, kills int) {
	for s.runs < runs || s.kills < kills {
		switch {
		case s.due(runs, kills):
			if s.keeper == 0 && s.random.IntN(3) == 0 {
				s.round(false, "up")
			}
			kinds := s.pick("run", "run", "run", "run run", "run run run", "run apply", "apply run", "apply", "up", "up run", "down", "throwaway")
			s.round(true, kinds...)
			s.settles(func() string {
				complaint := s.otherThan(s.keeper)
				// A keeper may answer, and then end because its `up` was killed or its `down` got through.
				if complaint != "" && (kinds[0] == "up" || kinds[0] == "down") {
					s.findKeeper()
				}
				return complaint
			})
		case s.random.IntN(5) == 0:
			s.round(false, s.pick("up", "up run", "up up run", "down", "down run run", "apply", "apply run", "run run apply", "throwaway run", "diff run")...)
		default:
			s.round(false, s.pick("run", "run", "run", "run run", "run run run")...)
		}
	}
	s.rest()
}

// keepOne has one keeper serve many runs, and lose some of them.
func (s *soak) keepOne(runs, kills int) {
	runs, kills, s.spared = s.runs+runs, s.kills+kills, true
	for _, kind := range []string{"up", "run", "apply", "run", "diff"} { // some descriptors are opened on first use
		s.round(false, kind)
	}
	s.box("true").ok() // a quiet run makes no summary
	keeper, before := s.keeper, s.descriptors()
	for s.runs < runs || s.kills < kills {
		switch {
		case s.due(runs, kills):
			s.round(true, s.pick("run", "run", "run run", "apply run")...)
		case s.random.IntN(10) == 0:
			s.round(false, s.pick("apply run", "diff run")...)
		default:
			s.round(false, s.pick("run", "run run", "run run run")...)
		}
	}
	if s.keeper != keeper {
		s.t.Fatalf("the keeper was %d, and is %d", keeper, s.keeper)
	}
	s.expectOnly(keeper)
	s.expectDescriptors(before)
	s.rest()
}

// rest ends the box, and wants all of its work and nothing else of it.
func (s *soak) rest() {
	s.round(false, "down")
	s.expectOnly(0)
	s.round(false, "run")
	s.round(false, "apply")
	s.expectExactly()
	s.expectPending("")
	s.cordon("verify").ok().omits("unsealed")
	s.expectNothingLeft()
}
