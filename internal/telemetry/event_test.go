package telemetry

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sample(t *testing.T) []Event { return decodeLines(read(t, "testdata/events-v1.jsonl")) }

func TestTheSampleReadsBack(t *testing.T) {
	if got := encodeLines(sample(t)); !bytes.Equal(got, read(t, "testdata/events-v1.jsonl")) {
		t.Errorf("got %s", got)
	}
}

func TestTheDocsHaveTheSchema(t *testing.T) {
	docs, code := string(read(t, "../../docs/telemetry.md")), string(read(t, "event.go"))
	captures := func(pattern, text string) (found []string) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, strings.Join(m[1:], " "))
		}
		return found
	}
	compare := func(heading, row string, want []string) {
		_, table, _ := strings.Cut(docs, "\n| "+heading+" |")
		table, _, _ = strings.Cut(table, "\n\n")
		if got := captures(row, table); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s: the docs have %q, and the code %q", heading, got, want)
		}
	}
	var members []string
	for field := range reflect.TypeFor[Event]().Fields() {
		kind := map[reflect.Kind]string{reflect.String: "string", reflect.Struct: "string", reflect.Bool: "boolean"}[field.Type.Kind()]
		if kind == "" {
			kind = "integer"
		}
		members = append(members, strings.Replace(field.Tag.Get("json"), ",omitempty", "?", 1)+" "+kind)
	}
	compare("Member", "\n\\| `(.*?)` \\| (\\w+)", members)
	compare("Name", "\n\\| `(.*?)`", captures(` Name += "(\w+)"`, code))
	compare("Outcome", "\n\\| `(.*?)`", captures(` Outcome += "(\w+)"`, code))
	if !strings.Contains(docs, fmt.Sprintf("This is version %d.", Version)) {
		t.Error("the docs have another version")
	}
}

func TestOTLPFitsTheOfficialTypes(t *testing.T) {
	body := string(encodeOTLP(sample(t)))
	// What OTLP demands, and the general mapping would let pass.
	if regexp.MustCompile(`"\w*_\w*":|"(kind|code)":"|(UnixNano|intValue)":\d`).MatchString(body) {
		t.Errorf("a key is not in lowerCamelCase, an enum is a name, or a 64-bit integer is a number: %s", body)
	}
	// Its one departure from that mapping is that ids are in hex.
	body = regexp.MustCompile(`Id":"[^"]*`).ReplaceAllStringFunc(body, func(s string) string {
		id, err := hex.DecodeString(s[len(`Id":"`):])
		if err != nil {
			t.Fatal(err)
		}
		return `Id":"` + base64.StdEncoding.EncodeToString(id)
	})
	var data tracepb.TracesData // which has the fields of ExportTraceServiceRequest
	if err := protojson.Unmarshal([]byte(body), &data); err != nil {
		t.Fatal(err)
	}
	spans := data.ResourceSpans[0].ScopeSpans[0].Spans
	exec, run := spans[0], spans[1]
	if len(run.TraceId) != 16 || len(run.SpanId) != 8 || !bytes.Equal(exec.TraceId, run.TraceId) || !bytes.Equal(exec.ParentSpanId, run.SpanId) || run.ParentSpanId != nil {
		t.Errorf("the spans are not parent and child: %v", spans)
	}
	if run.Name != "cordon.run" || run.Kind != tracepb.Span_SPAN_KIND_INTERNAL || run.StartTimeUnixNano != 1767225600e9 || run.EndTimeUnixNano != 1767225601.5e9 ||
		run.Status != nil || exec.Status.Code != tracepb.Status_STATUS_CODE_ERROR {
		t.Errorf("got %v", spans)
	}
	var got []string
	for _, a := range run.Attributes {
		got = append(got, fmt.Sprint(a.Key, reflect.ValueOf(a.Value.Value).Elem()))
	}
	for _, want := range []string{"cordon.exit_code{0}", "cordon.uncontained{true}", "cordon.backend{host}", "cordon.refused_connections{5}"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %s in %q", want, got)
		}
	}
}

func collect(commands bool, records ...journal.Event) (events []Event) {
	c := &Collector{Commands: commands, Deliver: func(batch []Event) { events = batch }}
	for _, r := range records {
		c.Appended("r1", r)
	}
	c.Closed()
	return events
}

func TestEventsHoldNoFreeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := "private" + rapid.String().Draw(t, "text")
		list := []string{s}
		events := collect(false,
			journal.Up{Harness: s, Secrets: list}, journal.Start{Argv: list, Dir: s, Executable: s, From: s, Secrets: list, GitHead: s},
			journal.Network{Host: s, Reason: s}, journal.Network{Host: s, Allowed: true, Count: 3}, journal.Secret{Name: s, Host: s},
			journal.Question{Digest: "d", Action: "exec", Subject: s, Reason: s}, journal.Answer{Digest: "d", By: "timeout"},
			journal.Exec{Path: s, Argv: list, Rule: s, Source: s, Refused: s}, journal.Hook{Harness: s, Session: s, Dir: s, Line: s, Argv: list},
			journal.Uncontained{Event: journal.Exit{Code: 124, Reason: s}}, journal.Down{Reason: s},
			journal.Apply{Paths: list}, journal.Discard{Paths: list}, journal.Undo{Paths: list})
		var got string
		for _, e := range events {
			got += fmt.Sprint(e.Name, ":", e.Outcome, " ")
		}
		if got != "question:unanswered exec:refused hook:ok run:timeout box:ok apply:ok discard:ok undo:ok " || events[3].Connections != 3 || events[3].RefusedConnections != 1 {
			t.Fatalf("got %+v", events)
		}
		if out := append(encodeLines(events), encodeOTLP(events)...); bytes.Contains(out, []byte("private")) {
			t.Fatalf("%s", out)
		}
	})
}

func TestAFloodKeepsTheRun(t *testing.T) {
	flood := slices.Repeat([]journal.Event{journal.Exec{Refused: "no"}}, 2*maxBatch)
	events := collect(false, slices.Concat([]journal.Event{journal.Start{}}, flood, []journal.Event{journal.Exit{Code: 124}})...)
	if last := events[len(events)-1]; len(events) != maxBatch+1 || last.RefusedPrograms != 2*maxBatch || last.Outcome != Failed {
		t.Errorf("%d events, ending in %+v", len(events), last)
	}
}

func TestCommandsLoseNamedCredentials(t *testing.T) {
	for _, argv := range [][]string{
		{"db", "--password", "hunter2 hunter2"}, {"env", "API_KEY=hunter2"}, {"env", "TOKEN=hunter2 hunter2"}, {"db", "--client-secret=hunter2"},
		{"sh", "-c", `PGPASSWORD='hunter2 hunter2' psql`}, {"sh", "-c", `x --token "hunter2 hunter2"`}, {strings.Repeat("x", 2*maxCommand), "hunter2"},
	} {
		if got := collect(true, journal.Start{Argv: argv}, journal.Exit{})[0].Command; strings.Contains(got, "hunter2") || got[0] != argv[0][0] {
			t.Errorf("got %s", got)
		}
	}
}
