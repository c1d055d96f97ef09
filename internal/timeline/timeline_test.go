package timeline

import (
	"strings"
	"testing"
	"time"

	"cordon/internal/journal"
)

func record(t testing.TB, kind, members string) journal.Record {
	r, err := journal.Decode([]byte(`{"seq":9,"prev":"` + strings.Repeat("0", 64) + `","type":"` + kind + `","time":"2026-01-31T10:00:00.000Z","run":"r"` + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRecordsInWords(t *testing.T) {
	for _, c := range []struct {
		kind, members, want string
		denied              bool
	}{
		{"network", `,"host":"a.test","port":443,"count":3,"reason":"why"`, "refused a.test:443, 3 times (why)", true},
		{"exec", `,"path":"/bin/ls","argv":["ls","a b"]`, "ls 'a b'", false},
		{"exec", `,"path":"/bin/rm","argv":["ls"],"cut":true`, "ls … [program /bin/rm]", false},
		{"exec", `,"path":"git","argv":["git","push"],"refused":"no","rule":"git*","source":"f:1"`, "refused git push (no) [rule 'git*' of f:1]", true},
		{"exec", `,"omitted":7`, "7 more programs, too fast to record one by one", false},
		{"up", `,"backend":"native","workspace":"review"`, "the box is warm; backend native, workspace review", false},
		{"down", `,"reason":"idle","duration_ms":2000,"changes":1`, "the box ended (idle) after 2s, 1 change pending", false},
		{"exit", `,"uncounted":true,"output":{"stdout":{"bytes":2048}}`, "status 0 after 0s, 2K of output", false},
		{"question", `,"id":"q1","action":"exec","subject":"git push"`, "q1 asks for exec: git push", false},
		{"answer", `,"id":"q1","allowed":true,"scope":"run","by":"person"`, "q1 allowed for the run by a person", false},
		{"answer", `,"id":"q1","scope":"once","by":"nobody"`, "q1 refused with no person's answer (nobody)", true},
		{"drop", `,"action":"network"`, "the box gave up network", false},
		{"drop", `,"action":"exec","match":"rm *","restored":true`, "a person gave back exec rm *", false},
		{"rekey", `,"key":"K","level":"file","records":8`, "the key changed: up to record 8 it was K (file)", false},
		{"later", `,"a":[1,"b"]`, `{"a":[1,"b"]}`, false},
		{"later", ``, `{}`, false},
	} {
		if r := record(t, c.kind, c.members); Summary(r) != c.want || Denied(r) != c.denied {
			t.Errorf("%s: %q, denied %v", c.kind, Summary(r), Denied(r))
		}
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for spelled, want := range map[string]string{
		"90m": "01-31 09:30", "2d": "01-29 11:00", "9:15": "01-31 08:15", "2026-01-02": "01-01 23:00",
		"2026-01-02 03:04": "01-02 02:04", "2026-01-02T03:04:05.678Z": "01-02 03:04", "-1h": "", "soon": "", "": "", "25:00": "",
	} {
		got, err := ParseTime(spelled, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q: %v, %v", spelled, got, err)
		}
	}
}

func FuzzSummary(f *testing.F) {
	f.Add(`"later","run":"a\",\"b","x":1}`)
	f.Add(`"start","argv":["a"],"layers":{"a":"b"}}`)
	f.Fuzz(func(t *testing.T, rest string) {
		_, _ = ParseTime(rest, time.Time{})
		if r, err := journal.Decode([]byte(`{"seq":1,"prev":"` + strings.Repeat("0", 64) + `","type":` + rest)); err == nil {
			var o Overview
			if o.Add(r); len(o.Entries()[0].Summary) > maxText+50 {
				t.Error("it is not clipped")
			}
		}
	})
}

func TestToolCallsDoNotCrowdOutThePrompt(t *testing.T) {
	var o Overview
	add := func(run string, e journal.Event) { o.Add(journal.Record{Seq: o.Records + 1, Run: run, Event: e}) }
	add("agent", journal.Start{Argv: []string{"cordon", "agent"}})
	add("agent", journal.Prompt{From: journal.FromUser, Text: "the task"})
	add("agent", journal.Tool{Name: "fetch", Refused: "it is denied"})
	for range 2 * maxEntries {
		add("agent", journal.Tool{Name: "bash"})
		add("call", journal.Start{Purpose: "tool"})
		add("call", journal.Exit{Code: 1})
	}
	if e := o.Entries(); o.Runs != 1 || e[1].Summary != "from the user: the task" || e[2].Weight != Refusal {
		t.Fatalf("%d runs; %+v", o.Runs, e[:3])
	}
}
