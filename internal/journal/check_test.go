package journal

import (
	"bytes"
	"os"
	"testing"
)

func TestAStoredCheckIsRead(t *testing.T) {
	line, err := os.ReadFile("testdata/check-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(bytes.TrimSpace(line))
	c, _ := r.Event.(Check)
	if err != nil || c.Verdict != Hollow || c.Tests.Passed != 2 || len(c.Warnings) != 2 || len(c.Contract+c.Base+c.Changes) != 3*64 {
		t.Fatalf("%+v, %v", r.Event, err)
	}
}
