package notes

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheSampleOpens(t *testing.T) {
	n, err := Store{"testdata"}.Read("build")
	if err != nil || !strings.HasPrefix(n.Text, "Run the tests") || n.Written.Year() != 2026 {
		t.Errorf("%+v, %v", n, err)
	}
}

func TestRefusals(t *testing.T) {
	s := Store{t.TempDir()}
	for i := range MaxNotes {
		if err := os.WriteFile(fmt.Sprintf("%s/n%d.json", s.Dir, i), fmt.Appendf(nil, `{"version":%d,"text":"x"}`, min(i, 2)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, damaged := s.Read("n0")
	_, newer := s.Read("n2")
	for want, err := range map[string]error{
		"is damaged":    damaged,
		"newer cordon":  newer,
		"format 2":      s.Write(Note{Name: "n2", Text: "x"}),
		"is the limit":  s.Write(Note{Name: "more", Text: "x"}),
		"bytes of text": s.Write(Note{Name: "n1", Text: strings.Repeat("x", MaxText+1)}),
		"name has":      s.Write(Note{Name: "a/../../b", Text: "x"}),
		"no note":       s.Delete("none"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	widest := strings.Repeat("\x01", MaxText)
	err := s.Write(Note{Name: "n0", Text: widest})
	if n, readErr := s.Read("n0"); err != nil || n.Text != widest {
		t.Errorf("a damaged note in a full store was not replaced: %v, %v", err, readErr)
	}
}
