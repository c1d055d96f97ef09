package policy

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestARiskRefusesWeakerBackends(t *testing.T) {
	for risk, allowed := range map[Risk]string{
		LowRisk: "native container vm landlock seatbelt host", MediumRisk: "native container vm", HighRisk: "vm",
	} {
		for _, name := range []BackendName{Native, Container, VM, Landlock, Seatbelt, Host} {
			p := stack{own: fmt.Sprintf("run.risk = '%s'", risk), flags: fmt.Sprintf("run.backend = '%s'", name)}.policy(t)
			if err := p.CheckRisk(); (err == nil) != strings.Contains(allowed, string(name)) || p.Backend != name {
				t.Errorf("%s at risk %s: %v, on %s", name, risk, err, p.Backend)
			}
		}
	}
}

func TestTheMachinesRiskCannotBeLowered(t *testing.T) {
	p := stack{machine: "run.risk = 'high'", flags: "run = {risk = 'low', backend = 'native'}"}.policy(t)
	if err := p.CheckRisk(); err == nil || !strings.Contains(err.Error(), "machine:1") {
		t.Errorf("got %v", err)
	}
}

func TestAProjectNeverWeakensTheBackendOrTheRisk(t *testing.T) {
	layer := rapid.Custom(func(t *rapid.T) (content string) {
		if rapid.Bool().Draw(t, "has a backend") {
			content = fmt.Sprintf("run.backend = '%s'\n", rapid.SampledFrom(Backends()).Draw(t, "backend"))
		}
		if rapid.Bool().Draw(t, "has a risk") {
			content += fmt.Sprintf("run.risk = '%s'\n", rapid.SampledFrom([]Risk{LowRisk, MediumRisk, HighRisk}).Draw(t, "risk"))
		}
		return content
	})
	rapid.Check(t, func(rt *rapid.T) {
		s := stack{own: layer.Draw(rt, "own"), flags: layer.Draw(rt, "flags"), trusted: rapid.Bool().Draw(rt, "trusted")}
		without := s.policy(t)
		s.project = layer.Draw(rt, "project")
		with, err := s.merge()
		if err != nil {
			if !strings.Contains(err.Error(), "a project cannot") {
				rt.Fatal(err)
			}
			return
		}
		if with.Backend.Strength() < without.Backend.Strength() || with.Least() < without.Least() || with.Config.Run.Risk.Needs() < without.Config.Run.Risk.Needs() {
			rt.Fatalf("%+v is weaker than %+v", with.Config.Run, without.Config.Run)
		}
	})
}

func TestATrustedProjectMayChooseAStrongerBackend(t *testing.T) {
	s := stack{project: "run.backend = 'vm'"}
	if p := s.policy(t); p.Backend != DefaultBackend() || len(p.Notices()) != 1 {
		t.Errorf("untrusted: %s, %q", p.Backend, p.Notices())
	}
	s.trusted = true
	if p := s.policy(t); p.Backend != VM {
		t.Errorf("trusted: %s", p.Backend)
	}
}
