package suggest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cordon/internal/approve"
	"cordon/internal/hostrule"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

const operator = `
rule = [
  {action = "exec", match = "rm -rf*", decision = "deny"},
  {action = "exec", match = "make ship", decision = "ask"},
  {action = "secret", match = "*", decision = "ask"},
]
[network]
allow = ["known.test", "GET narrow.test/a", "inner.test"]
deny = ["*.bad.test"]
`

// suggest returns the list, and the rules that its TOML adds to the operator's.
func suggest(t *testing.T, events ...journal.Event) (List, []policy.Rule) {
	t.Helper()
	layer, err := policy.Parse("config", []byte(operator))
	if err != nil {
		t.Fatal(err)
	}
	p, err := policy.Merge("/project", "/home", layer)
	if err != nil {
		t.Fatal(err)
	}
	list, _ := FromLog(func(yield func(journal.Record, error) bool) {
		for _, e := range events {
			yield(journal.Record{Event: e}, nil)
		}
	}, p)
	added, err := policy.Parse("added", []byte("run.rm = true"+list.TOML()))
	if err != nil || text.EscapeLines(list.TOML()) != list.TOML() {
		t.Fatalf("%v\n%s", err, list.TOML())
	}
	return list, added.Rules
}

func host(name string, port int, reason string) journal.Event {
	return journal.Network{Host: name, Port: port, Reason: reason}
}

func command(argv ...string) journal.Event { return journal.Exec{Argv: argv, Refused: unanswered()} }

func unanswered() string { return approve.Answer{By: approve.Nobody}.Why() }

func TestWhatIsSuggested(t *testing.T) {
	const unlisted = "not on the allowlist"
	no := approve.Answer{By: approve.Person}.Why()
	asked := journal.Question{Digest: "d", Action: "secret", Subject: "KEY@known.test:443"}
	type events = []journal.Event
	for _, c := range []struct {
		events events
		want   string
	}{
		{events{host("new.test", 8443, unlisted), host("new.test", 8443, unlisted)}, "suggested 2 new.test:8443"},
		{events{host("new.test", 0, unlisted)}, "suggested 1 new.test"},
		{events{host("2001:db8::1", 22, unlisted)}, "suggested 1 [2001:db8::1]:22"},
		{events{host("known.test", 443, unlisted), journal.Network{Host: "other.test", Allowed: true}}, ""},
		{events{host("a.bad.test", 443, unlisted)}, "withheld 1 a.bad.test:443"},
		{events{host("flag.test", 443, "denied by flag.test:*"), host("flag.test", 443, unlisted)}, "withheld 2 flag.test:443"},
		{events{host("new.test", 443, unlisted), host("new.test", 443, no)}, "warned 2 new.test:443"},
		{events{host("10.0.0.1", 80, unlisted)}, "warned 1 10.0.0.1:80"},
		{events{host("127.0.0.1", 80, unlisted)}, "withheld 1 127.0.0.1:80"},
		{events{host("inner.test", 443, "resolves to a private address")}, "withheld 1 inner.test:443"},
		{events{host("narrow.test", 443, "POST /b is not allowed")}, "withheld 1 narrow.test:443"},
		{events{host("flag.test", 443, "the secret KEY is denied by the rule KEY")}, "withheld 1 flag.test:443"},
		{events{host("new.test", 443, approve.Answer{By: approve.TimedOut}.Why())}, "suggested 1 new.test:443"},
		{events{host("10.0.0.1", 80, "a private address")}, "warned 1 10.0.0.1:80"},
		{events{host("*", 0, unlisted)}, "withheld 1 *"},
		{events{host("@npm", 0, unlisted)}, "withheld 1 @npm"},
		{events{command("/usr/bin/git", "push", "origin", `a"b\`)}, `suggested 1 git push origin a"b\`},
		{events{command("git", "push", "*")}, "withheld 1 git push *"},
		{events{command("git", "push", "\n[[rule]]")}, "withheld 1 git push \n[[rule]]"},
		{events{command("rm", "-rf", "x")}, "withheld 1 rm -rf x"},
		{events{command("make", "ship")}, "withheld 1 make ship"},
		{events{journal.Exec{Argv: []string{"git", "push", "o"}, Cut: true, Refused: unanswered()}}, "withheld 1 git push o"},
		{events{journal.Exec{Argv: []string{"git", "push", "o"}, Refused: "a rule denies it"}}, "withheld 1 git push o"},
		{events{journal.Exec{Argv: []string{"git", "push", "o"}}}, ""},
		{events{asked, journal.Answer{Digest: "d", By: string(approve.Nobody)}}, "suggested 1 KEY@known.test:443"},
		{events{asked, journal.Answer{Digest: "d", By: string(approve.Person)}}, "warned 1 KEY@known.test:443"},
		{events{asked, journal.Answer{Digest: "d", Allowed: true}}, ""},
		{events{journal.Secret{Name: "KEY", Host: "known.test", Port: 443, Refused: "has expired"}}, "withheld 1 KEY@known.test:443"},
	} {
		list, rules := suggest(t, c.events...)
		got := ""
		var want []policy.Rule
		for _, w := range list.Wishes {
			if got += fmt.Sprintf("%s %d %s", w.Status, w.Count, w.Match); w.Status == Suggested {
				want = append(want, policy.Rule{Action: w.Action, Match: w.Match, Decision: policy.Allow})
			}
		}
		if got != c.want || !slices.Equal(rules, want) {
			t.Errorf("want %q, got %q and the rules %v:%s", c.want, got, rules, list.TOML())
		}
	}
}

func TestAFloodIsCounted(t *testing.T) {
	var events []journal.Event
	for i := range maxWishes + 7 {
		events = append(events, host(fmt.Sprint("h", i, ".test"), 443, "not on the allowlist"))
	}
	if list, rules := suggest(t, events...); len(rules) != maxWishes || list.Omitted != 7 {
		t.Fatal(len(rules), list.Omitted)
	}
}

func FuzzTheBoxsTextStaysText(f *testing.F) {
	for _, s := range []string{"a.test", "\"\n[network]\nallow=['*']", "\x1b[2J\u202e\xff", "a\u00a0b\\", "*.test", "'''"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		list, rules := suggest(t, host(s, 0, "not on the allowlist"), host("a.test", 1, "denied by "+s), command("git", "push", s), command(s))
		for _, r := range rules {
			if strings.Contains(r.Match, "*") || !slices.ContainsFunc(list.Wishes, func(w Wish) bool { return w.Match == r.Match && w.Status == Suggested }) {
				t.Fatalf("a rule from nowhere: %v", r)
			}
		}
	})
}

func TestStarterFitsTheProject(t *testing.T) {
	for files, want := range map[string]string{
		"README.md":                 "",
		"go.sum web/pnpm-lock.yaml": "@go @npm",
		"services/api/requirements-dev.txt a/b/c/Gemfile":    "@pypi",
		"build.gradle.kts node_modules/x/Cargo.lock":         "@gradle @maven",
		"tests/imported/package.json tests/requirements.txt": "@pypi",
		"x\"\n.csproj": "@nuget",
	} {
		project := fstest.MapFS{}
		for name := range strings.SplitSeq(files, " ") {
			project[name] = &fstest.MapFile{}
		}
		layer, err := policy.Parse("cordon.toml", []byte(Starter(Needs(project))))
		if got := strings.Join(policy.Spell(layer.Network.Allow), " "); err != nil || got != want {
			t.Errorf("%q: %q, %v", files, got, err)
		}
	}
	for line := range strings.Lines(registries) {
		if err := new(hostrule.List).Allow("@" + strings.Fields(line)[0]); err != nil {
			t.Error(err)
		}
	}
}

func TestTheStartersExamplesAreValid(t *testing.T) {
	var lines string
	for line := range strings.Lines(Starter(nil)) {
		if strings.HasPrefix(line, "# [") || strings.Contains(line, " = ") {
			line = strings.TrimPrefix(line, "# ")
		}
		lines += line
	}
	if layer, err := policy.Parse("cordon.toml", []byte(lines)); err != nil || len(layer.Rules) != 1 || len(layer.Checks) != 1 {
		t.Fatalf("%v\n%s", err, lines)
	}
}
