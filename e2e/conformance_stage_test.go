//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"cordon/internal/backend"
	"cordon/internal/backend/all"
	"cordon/internal/policy"
)

// stage is a world in which one backend starts.
type stage struct {
	*world
	rig      rig
	declared backend.Features

	flags  []string // of `cordon run`, `up` and `redteam`
	config string   // whole tables of the operator's file
	probe  string   // the probe's path in a box
	// leftovers lists what the backend holds besides processes, such as containers.
	leftovers func() []string

	own []int // processes that the rig has started, such as an engine's

	// What furnish adds.
	policy       []string // flags for all that the cases need and the backend declares
	allowed      *site    // site.test, with TLS
	plain        *site    // site.test, without
	denied       *site    // site.test, on a port that is not allowed
	forwarded    *site    // a --host-port
	published    string   // the host's address for the box's port
	port         string
	key          atomic.Value // the last that a site got
	lingering    atomic.Int32 // daemons that hold a request open
	everLingered atomic.Int32
	warmed       bool
}

func (r rig) features() backend.Features { return all.Named(policy.BackendName(r.name)).Features() }

func (r rig) far() bool { return policy.BackendName(r.name).Far() }

func (r rig) stage(t *testing.T, who string) *stage {
	if !r.features().Has(backend.Mounts) {
		needNoCgo(t)
	}
	as := asUser
	if who == "root" {
		as = asRoot
	}
	s := &stage{world: as(t), rig: r, declared: r.features(), flags: []string{"--backend", r.name}, probe: filepath.Join(binDir, "probe")}
	if r.prepare != nil {
		r.prepare(s)
	}
	s.operatorSays(s.config)
	s.own = s.processes()
	return s
}

// furnish gives the stage one project and one policy for all cases, so that they
// can share a box.
func (s *stage) furnish() *stage {
	for _, name := range []string{"edited", "deleted", "tool", "old/deep/file", "gone/file", "private/key", "hidden.txt", "sub/file"} {
		s.write(name, "first "+name+"\n")
	}
	s.write(".gitignore", "hidden.txt\nprivate\n") // else git would have them
	s.gitInit()
	if s.declared.Has(backend.ExecRules) {
		s.operatorSays(s.config + "\n" + patient + stageRules())
	}
	s.setenv("KEY", realValue)
	s.setenv("PASSED", "from the host")
	s.setenv("UNLISTED", "not for the box")

	handler := http.HandlerFunc(s.answer)
	s.allowed, s.plain, s.denied, s.forwarded = s.serveSite(handler), s.servePlainSite(handler), s.servePlainSite(handler), s.servePlainSite(handler)
	// No other test is given a port that a site holds. A backend without a network
	// of its own needs a free one inside too.
	s.published, s.port = "127.0.0.2:"+s.plain.port, s.sparePort()
	s.policy = []string{"--env", "PASSED"}
	for _, r := range s.requests() {
		if r.standing && s.declared.Has(r.needs) && !s.staysHere(r) {
			s.policy = append(s.policy, r.flags...)
		}
	}
	w := s.world
	s.t.Cleanup(func() { w.cordon("down").ok() })
	return s
}

func stageRules() string {
	return execRule("deny", "probe do say forbidden*") + execRule("ask", "probe do say asked*")
}

// request is a way to ask for a feature.
type request struct {
	needs    backend.Features
	key      string // which a refusal names
	flags    []string
	standing bool // it is part of every case's policy
}

// staysHere reports whether a request is for what a box on another machine cannot have.
func (s *stage) staysHere(r request) bool { return s.rig.far() && r.key == "files.read" }

func (s *stage) requests() []request {
	s.write(s.root+"/rules.toml", s.config+"\n"+stageRules())
	return []request{
		{backend.ExecRules, "rule.exec", []string{"--policy", s.root + "/rules.toml"}, false},
		{backend.Allowlist, "network.allow", []string{"--allow", s.allowed.host, "--allow", s.plain.host, "--allow", "dropped.test:" + s.plain.port,
			"--resolve", "site.test=127.0.0.1", "--resolve", "other.test=127.0.0.1", "--resolve", "dropped.test=127.0.0.1", "--upstream-ca", s.allowed.ca}, true},
		{backend.Secrets, "secrets.bind", []string{"--secret", "KEY@" + s.allowed.host}, true},
		{backend.Hiding, "files.hide", []string{"--hide", s.path("hidden.txt"), "--hide", s.path("private")}, true},
		{backend.Forwarding, "network.publish", []string{"--publish", s.published + ":" + s.port}, true},
		{backend.Forwarding, "network.host_port", []string{"--host-port", s.forwarded.port}, true},
		{backend.Viewing, "files.read", []string{"--read", s.shown()}, true},
		{backend.HeldChanges, "run.workspace", []string{"--workspace", "review"}, false},
		{backend.ReadOnly, "run.workspace", []string{"--workspace", "readonly"}, false},
		{backend.WriteThrough, "run.workspace", []string{"--workspace", "direct"}, false},
		{backend.ResourceLimits, "limits.memory", []string{"--memory", "1G"}, false},
		{backend.ResourceLimits, "limits.pids", []string{"--pids", "100"}, false},
	}
}

// shown is a directory outside the project that a box may read.
func (s *stage) shown() string {
	s.write(s.root+"/shown/file", "shown\n")
	return s.root + "/shown"
}

func (s *stage) sparePort() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	defer l.Close()
	return portOf(l)
}

// answer is every site. It says back the key that it got.
func (s *stage) answer(rw http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/key":
		s.key.Store(r.Header.Get("X-Key"))
		fmt.Fprintln(rw, r.Header.Get("X-Key"))
	case "/linger":
		s.everLingered.Add(1)
		s.lingering.Add(1)
		defer s.lingering.Add(-1)
		fmt.Fprintln(rw)
		_ = http.NewResponseController(rw).Flush()
		<-r.Context().Done()
	default:
		fmt.Fprintln(rw, "served")
	}
}

// up makes the box warm, unless it is.
func (s *stage) up() {
	s.t.Helper()
	if !s.warmed {
		s.cordon(slices.Concat([]string{"up"}, s.flags, s.policy)...).ok()
		s.warmed = true
	}
}

// boxed prepares a run of any program, with more flags.
func (s *stage) boxed(flags []string, argv ...string) *exec.Cmd {
	return s.command("cordon", slices.Concat([]string{"run"}, s.flags, s.policy, flags, []string{"--"}, argv)...)
}

// stepping prepares a run of the probe's steps.
func (s *stage) stepping(flags []string, steps ...string) *exec.Cmd {
	return s.boxed(flags, append([]string{s.probe, "do"}, steps...)...)
}

// do takes steps in a box.
func (s *stage) do(steps ...string) result {
	s.t.Helper()
	return s.run(s.stepping(nil, steps...))
}

// control takes steps with no cordon around them.
func (s *stage) control(steps ...string) result {
	s.t.Helper()
	return s.run(s.command("probe", append([]string{"do"}, steps...)...)).ok()
}
