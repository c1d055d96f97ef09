package ratchet

import (
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/hostrule"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func logged() *Ratchet { return &Ratchet{Record: func(journal.Drop) error { return nil }} }

func target(s string) hostrule.Target {
	t, err := hostrule.ParseTarget(s, 0)
	if err != nil {
		panic(err)
	}
	return t
}

// Whatever a person has given back, a later drop takes again, and takes nothing less.
func TestADropOnlyNarrows(t *testing.T) {
	covers := map[string][]string{
		"": {"a.test:443", "x.a.test:80", "192.0.2.1:22"}, "a.test": {"a.test:443"}, "*.test:80": {"x.a.test:80"}, "192.0.2.0/24": {"192.0.2.1:22"},
	}
	rapid.Check(t, func(t *rapid.T) {
		r, want := logged(), map[string]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"drop": func(t *rapid.T) {
				match := rapid.SampledFrom([]string{"", "a.test", "*.test:80", "192.0.2.0/24"}).Draw(t, "match")
				if err := r.Drop(policy.Network, match); err != nil {
					t.Fatal(err)
				}
				for _, place := range covers[match] {
					want[place] = true
				}
			},
			"allow": func(t *rapid.T) {
				place := rapid.SampledFrom(covers[""]).Draw(t, "place")
				hosts, _ := hostrule.WebHosts("allow", place)
				r.Except(hosts)
				want[place] = false
			},
			"": func(t *rapid.T) {
				for _, place := range covers[""] {
					if r.Host(target(place)) != want[place] {
						t.Fatalf("%s: want dropped to be %v", place, want[place])
					}
				}
			},
		})
	})
}

func TestAFullListAndAFullDisk(t *testing.T) {
	r := logged()
	for i := range maxDrops + 1 {
		if err := r.Drop(policy.Exec, fmt.Sprint("tool", i)); (err != nil) != (i == maxDrops) {
			t.Fatalf("drop %d: %v", i, err)
		}
	}
	r.Record = func(journal.Drop) error { return errors.New("the disk is full") }
	if r.Drop(policy.Network, "") == nil || r.Restore(r.List()[maxDrops].ID) == nil || !r.Host(target("a.test:443")) {
		t.Error("without a log, want an error each time and the network dropped")
	}
}

func FuzzDrop(f *testing.F) {
	for _, seed := range [][2]string{{"network", "*.a.test:80"}, {"secret", "K*@a.test"}, {"exec", "git push*"}, {"apply", "x"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, action, match string) {
		r := logged()
		if err := r.Drop(policy.Action(action), match); (err == nil) != (len(r.List()) == 1) {
			t.Errorf("the error is %v, and the drops %v", err, r.List())
		}
		_, exec := r.Exec([]string{"git", "push"})
		if at := target("a.test:80"); r.Host(at) && action != "network" || r.Secret("KEY", at) && action != "secret" || exec && action != "exec" {
			t.Error("another action was dropped")
		}
	})
}
