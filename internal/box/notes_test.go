package box

import (
	"slices"
	"testing"
)

func TestNotesReachWhoeverIsThereOrComesNext(t *testing.T) {
	var heard []string
	as := func(who string) func(string) {
		return func(line string) { heard = append(heard, who+" "+line) }
	}
	n := notes{starter: as("up")}
	n.say("1")
	n.detach()
	n.say("2")
	stopA, stopB := n.listen(as("a")), n.listen(as("b"))
	n.say("3")
	stopA()
	n.say("4")
	stopB()
	if want := []string{"up 1", "a 2", "a 3", "b 3", "b 4"}; !slices.Equal(heard, want) {
		t.Errorf("got %q", heard)
	}
}
