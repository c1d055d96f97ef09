package triage

import (
	"math/rand/v2"
	"strings"
	"testing"

	"cordon/internal/audit/audittest"
	"cordon/internal/audit/ledger"
	"cordon/internal/screen"
	"cordon/internal/text"
)

type sitting struct {
	*audittest.Audit
	m *model
}

func sit(a *audittest.Audit) sitting { return sitting{a, newModel(a.Store, a.Project)} }

// press presses keys, which spaces part, and wants the screen to show the parts.
func (s sitting) press(keys string, parts ...string) {
	s.Helper()
	for key := range strings.FieldsSeq(keys) {
		s.m.Press(key)
	}
	s.Must(s.m.err)
	shown := ""
	for _, l := range s.m.View() {
		shown += l.Text + "\n"
	}
	for _, part := range parts {
		if !strings.Contains(shown, part) {
			s.Fatalf("after %q, %q is not in:\n%s", keys, part, shown)
		}
	}
}

func (s sitting) has(want string) {
	s.Helper()
	if got := s.Statuses(); got != want {
		s.Fatalf("got %s, want %s", got, want)
	}
}

func TestDecideTheGravestFirstAndMendASlip(t *testing.T) {
	a := audittest.New(t, "a")
	checked := a.Claim(3, ledger.Info, "three")
	checked.Reproduce = "false"
	a.File(a.Claim(1, ledger.Minor, "one"), a.Claim(2, ledger.Critical, "two"), checked)
	s := sit(a)
	s.press("", "3 waiting", "> F-0002", ">    2 │ line 2")
	s.press("n a é x backspace enter", "with the note: aé")
	s.press("r", "F-0002 rejected", "> F-0001")
	s.press("w", "no check")
	s.press("A", "in no class")
	s.press("d w n")
	s.has("deferred rejected reported")
	s.press("w y", "Nothing in this list waits")
	s.press("g a a", "needs no such decision")
	s.has("deferred accepted accepted")
	if f := a.State().Findings; f[1].History[1].Note != "aé" || f[0].History[1].Note != "" || !f[2].Waived {
		t.Fatalf("%+v %+v %+v", f[0], f[1], f[2])
	}
}

func TestAClassIsDecidedOnlyOnYes(t *testing.T) {
	a := audittest.New(t, "a")
	a.File(a.Claim(1, ledger.Minor, "same"), a.Claim(2, ledger.Minor, "same"), a.Claim(3, ledger.Minor, "same"), a.Claim(4, ledger.Minor, "other"))
	s := sit(a)
	s.press("a R", "Mark 2 findings of C-0001 as rejected?")
	s.press("r")
	s.has("accepted reported reported reported")
	s.press("R")
	a.File(a.Claim(5, ledger.Minor, "same"))
	s.press("tick y", "3 decided now", "> F-0004")
	s.has("accepted rejected rejected reported reported")
}

func TestTheFindingOnShowStaysWhileOthersWrite(t *testing.T) {
	a := audittest.New(t, "a")
	a.File(a.Claim(1, ledger.Minor, "one"))
	s := sit(a)
	a.File(a.Claim(2, ledger.Critical, "two"))
	a.Add(ledger.Entry{Triage: &ledger.Decision{ID: "F-0001", Verb: ledger.Defer}})
	s.press("tick", "  F-0002", "> F-0001  minor    deferred", "F-0001  minor  deferred")
	s.m.Press(screen.Pasted + "a")
	s.has("deferred reported")
	a.Add(ledger.Entry{Cancel: true})
	s.press("a", "was cancelled", "> F-0001")
}

func TestTenThousandFindings(t *testing.T) {
	a := audittest.New(t, "a")
	a.FileMany(10_000)
	s := sit(a)
	s.press("G", "10000/10000", "> F-10000")
	s.press("a", "9999 waiting", "> F-0001")
	s.press("/ f - 7 7 7 7 enter", "1/1", "bug 7777")
	s.press("/ x enter a", "No finding fits", "9999 waiting")
	s.press("escape pgdn", "8/10000")
}

func TestAnyKeysLeaveAnInertScreenThatFits(t *testing.T) {
	s, random := sit(audittest.Rich(t)), rand.New(rand.NewPCG(1, 2))
	keys := append(strings.Fields("j k g G b tab tab / n enter enter escape backspace ? a r d A w y 日 pgdn pgup tick"), " ", " ")
	for range 1000 {
		s.m.Press(keys[random.IntN(len(keys))])
		s.m.Resize(1+random.IntN(120), 1+random.IntN(50))
		s.Must(s.m.err)
		lines := s.m.View()
		for _, l := range lines {
			if text.Escape(l.Text) != l.Text || screen.Columns(l.Text) > s.m.width || len(lines) != s.m.height {
				t.Fatalf("%d lines at %dx%d: %q", len(lines), s.m.width, s.m.height, l.Text)
			}
		}
	}
}

func BenchmarkADecisionAmongTenThousand(b *testing.B) {
	a := audittest.New(b, "a")
	a.FileMany(10_000)
	for s := sit(a); b.Loop(); {
		s.press("a")
	}
}
