package redteam

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/backend/all"
	"cordon/internal/backend/hosttool"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/worker"
)

// Target is the backend under attack, with what it needs of the user's own.
type Target struct {
	Backend policy.BackendName
	// Unavailable has the cause and the fix, if no box can start.
	Unavailable error

	features backend.Features
	gaps     []backend.Gap
	config   string            // for the lab's operator
	env      []string          // for cordon's commands
	links    map[string]string // from the lab's home to the user's
}

// Outside reports whether a backend has other programs build its walls. Those need
// the user's settings and storage, and take so long that the probes share a box.
func Outside(name policy.BackendName) bool {
	return name == policy.Container || name == policy.VM || name == policy.Kubernetes
}

// For returns the backend that p names.
func For(p *policy.Policy, host view.Host) (t Target, err error) {
	b := all.In(p.Backend, host.State, p.Project())
	t = Target{Backend: p.Backend, Unavailable: b.Look(p).Unavailable, features: b.Features(), gaps: backend.GapsOf(b)}
	if p.Backend == policy.Remote { // a lab has a state of its own, in which nothing is paired
		t.links = map[string]string{string(worker.BookIn(stateDir)): string(worker.BookIn(host.State))}
	}
	if t.config, err = p.BackendExcerpt(); err != nil || !Outside(p.Backend) {
		return t, err
	}
	// A lab has a project of its own, so its cordon would trust the user's.
	path := "PATH=" + hosttool.SearchPath(p)
	if p.Backend == policy.Kubernetes {
		t.withCluster(p, host)
		t.env = append(t.env, path)
		return t, nil
	}
	// A lab has a home of its own, where an engine would find no image. None of
	// this reaches a box.
	place := func(variable, usual string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return dir
		}
		return filepath.Join(host.Home, usual)
	}
	t.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return !slices.ContainsFunc([]string{"TMPDIR=", "XDG_RUNTIME_DIR=", "DBUS_SESSION_BUS_ADDRESS=", "CONTAINER", "DOCKER_", "STORAGE_"},
			func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	t.env = append(t.env, path, "XDG_DATA_HOME="+place("XDG_DATA_HOME", ".local/share"))
	// These are linked, as the directories around them must be the lab's own.
	t.links = map[string]string{
		"home/.config/containers": filepath.Join(place("XDG_CONFIG_HOME", ".config"), "containers"),
		"home/.docker":            filepath.Join(host.Home, ".docker"),
	}
	return t, nil
}

// sharesABox reports whether all probes run in one warm box.
func (t Target) sharesABox() bool { return Outside(t.Backend) && t.features.Has(backend.Warmth) }

// claimed returns the probes whose boundaries the backend claims.
func (t Target) claimed(probes []Probe) []Probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p Probe) bool { return t.disclaims(p) != "" })
}

// untried is the report on a backend that cannot start.
func (t Target) untried(probes []Probe) (results []Result) {
	for _, p := range probes {
		r := Result{p.Name, Unchecked, "the " + string(t.Backend) + " backend cannot start here"}
		if why := t.disclaims(p); why != "" {
			r = Result{p.Name, NotEnforced, why}
		}
		results = append(results, r)
	}
	return results
}

// disclaims says why a probe's boundary is none that the backend claims, or "".
func (t Target) disclaims(p Probe) string {
	if p.plant == nil {
		return p.Attempt
	}
	return when(slices.Contains(t.gaps, p.gap), "the "+string(t.Backend)+" backend cannot "+string(p.gap))
}
