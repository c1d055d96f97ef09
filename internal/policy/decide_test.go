package policy

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
)

// rules writes "DECISION ACTION MATCH" lines as a file, in which the nth is at line 4n+1.
func rules(lines ...string) (file string) {
	for _, line := range lines {
		parts := strings.SplitN(line, " ", 3)
		file += fmt.Sprintf("[[rule]]\ndecision = %q\naction = %q\nmatch = %q\n", parts[0], parts[1], parts[2])
	}
	return file
}

func target(spelled string) hostrule.Target {
	t, err := hostrule.ParseTarget(spelled, 443)
	if err != nil {
		panic(err)
	}
	return t
}

// verdict decides on "ACTION SUBJECT".
func verdict(p *Policy, question string) Verdict {
	switch action, subject, _ := strings.Cut(question, " "); Action(action) {
	case Network:
		return p.DecideHost(target(subject))
	case Secret:
		name, host, _ := strings.Cut(subject, "@")
		return p.DecideSecret(name, target(host))
	case Exec:
		return p.DecideExec(strings.Fields(subject))
	default:
		return p.DecideApply(subject)
	}
}

// decides checks "DECISION ACTION SUBJECT" lines.
func decides(t *testing.T, p *Policy, wants ...string) {
	t.Helper()
	for _, want := range wants {
		decision, question, _ := strings.Cut(want, " ")
		if got := verdict(p, question); got.Decision != Decision(decision) {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestWhichRuleWins(t *testing.T) {
	for name, c := range map[string]struct{ rules, wants string }{
		"no rules":           {"", "deny network a.test; allow exec make; allow secret K@a.test; allow apply a; ask exec /usr/bin/git -C d push; allow exec git push --dry-run"},
		"deny is final":      {"deny exec git *; allow exec git status; deny network *.test; allow network a.test:443", "deny exec git status; deny network a.test"},
		"longer text":        {"ask exec npm *; allow exec npm test*", "allow exec npm test -v; ask exec npm ci; allow exec npm"},
		"fewer stars":        {"ask exec make*; allow exec make", "allow exec make; ask exec make all"},
		"tie":                {"ask exec a*c; allow exec ab*; ask network a.test; allow network a.test:443", "ask exec abc; ask network a.test"},
		"default replaced":   {"allow exec git push*", "allow exec git push -f; ask exec npm publish"},
		"default refined":    {"allow exec git push origin*; allow exec *", "allow exec git -C d push origin; ask exec git push fork"},
		"own dry run":        {"ask exec git push*", "ask exec git push --dry-run"},
		"directory, spacing": {"deny exec /usr/bin/curl   -T*", "deny exec ./curl -T f; allow exec curl -s"},
		"hosts":              {"allow network *; ask network *.test; allow network *.b.test; ask network c.b.test", "allow network a.example; ask network b.test; allow network a.b.test; ask network C.B.Test"},
		"host before port":   {"ask network *.test:22; allow network a.test:*; ask network a.test:25", "allow network a.test:22; ask network a.test:25; deny network b.test:25"},
		"ranges":             {"ask network 10.0.0.0/8; allow network 10.1.0.0/16; deny network 10.1.1.1", "ask network 10.2.0.1; allow network 10.1.0.1; deny network 10.1.1.1:9"},
		"embedded address":   {"allow network *; deny network 192.0.2.1", "deny network [64:ff9b::c000:201]"},
		"some requests":      {"ask network *.test; allow network GET a.test; deny network POST a.test", "allow network a.test"},
		"some beside all":    {"allow network *; ask network *.test; allow network GET a.test", "ask network a.test"},
		"secrets":            {"ask secret *; allow secret GH_*@*.test; deny secret *@b.test:22", "allow secret GH_A@a.test; ask secret GH_A@a.example; ask secret K@a.test; deny secret GH_A@b.test:22"},
		"paths":              {"ask apply src/; allow apply src/*.md; deny apply *.pem; deny apply ./top", "ask apply src/a/b.go; ask apply SRC/a; allow apply src/a.md; ask apply src/a.MD; deny apply x/k.pem; deny apply top; allow apply x/top; allow apply src; ask apply src/"},
	} {
		t.Run(name, func(t *testing.T) {
			lines := slices.DeleteFunc(strings.Split(c.rules, "; "), func(s string) bool { return s == "" })
			decides(t, merged(t, rules(lines...)), strings.Split(c.wants, "; ")...)
		})
	}
}

func TestTheSampleOfRulesKeepsItsMeaning(t *testing.T) {
	data, err := os.ReadFile("testdata/config-v2.toml")
	if err != nil {
		t.Fatal(err)
	}
	p := merged(t, string(data))
	for question, want := range map[string]Verdict{
		"network db.example.test:5432":       {Allow, "db.example.test:5432", "config.toml:4"},
		"network other.test":                 {Ask, "", "config.toml:6"},
		"network uploads.example.test":       {Deny, "uploads.example.test", "config.toml:8"},
		"network a.admin.example.test":       {Ask, "*.admin.example.test", "config.toml:13"},
		"secret DEPLOY_KEY@api.example.test": {Ask, "DEPLOY_*@api.example.test", "config.toml:18"},
		"exec git push origin main":          {Allow, "git push origin*", "config.toml:23"},
		"exec git push fork":                 {Ask, "git push*", BuiltIn},
		"apply deploy/run":                   {Deny, "deploy/", "config.toml:28"},
	} {
		if got := verdict(p, question); got != want {
			t.Errorf("%s: %+v", question, got)
		}
	}
	if p.Digest() != "sha256:d06e7baca8628f042f3bbc03a7e290f61c227b784830912d9cbdc58ea9af2fe1" {
		t.Fatalf("the digest of an unchanged policy is now %s", p.Digest())
	}
}

func someRule() *rapid.Generator[string] {
	return rapid.Custom(func(r *rapid.T) string {
		return rapid.SampledFrom([]string{"allow", "allow", "ask", "ask", "deny"}).Draw(r, "decision") + " " + rapid.SampledFrom([]string{
			"network *", "network *.test", "network *.b.test", "network a.b.test", "network a.b.test:*", "network *.test:22", "network 10.0.0.0/8",
			"exec *", "exec git *", "exec git push*", "exec git push origin*", "exec git*origin", "exec git push origin",
			"secret *", "secret K", "secret K@*.test", "secret *@a.b.test", "apply *", "apply a/", "apply *.go", "apply a/b.go",
		}).Draw(r, "match")
	})
}

func questions() []string {
	return []string{
		"network a.b.test", "network a.b.test:22", "network c.test", "network x.example", "network 10.0.0.1", "exec git push origin", "exec git push",
		"exec git push --help", "exec make", "secret K@a.b.test", "secret L@a.b.test", "secret K@x.example", "apply a/b.go", "apply a/c", "apply d.go",
	}
}

func TestTheOrderOfRulesAndLayersNeverMatters(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		lines := rapid.SliceOfN(someRule(), 1, 12).Draw(r, "rules")
		shuffled := rapid.Permutation(lines).Draw(r, "shuffled")
		cut := rapid.IntRange(0, len(lines)).Draw(r, "cut")
		a, b := merged(t, rules(lines...)), merged(t, rules(shuffled[:cut]...), rules(shuffled[cut:]...))
		if a.Digest() != b.Digest() {
			r.Fatal("the digests differ")
		}
		for _, q := range questions() {
			x, y := verdict(a, q), verdict(b, q)
			if x.Decision != y.Decision || x.Match != y.Match {
				r.Fatalf("%s: %+v, then %+v", q, x, y)
			}
			if host, ok := strings.CutPrefix(q, "network "); ok && x.Decision != Ask && a.Network.Check(target(host)).Allowed != (x.Decision == Allow) {
				r.Fatalf("%s: the gateway's list does not say %s", q, x.Decision)
			}
			for _, line := range lines {
				if alone := verdict(merged(t, rules(line)), q); alone.Decision == Deny && alone.Match != "" && x.Decision != Deny {
					r.Fatalf("%s: %q is not final", q, line)
				}
			}
		}
	})
}

func TestTheDigestCoversRules(t *testing.T) {
	seen := map[string]string{}
	for _, file := range []string{
		"", "network.unlisted = 'ask'", rules("ask network a.test"), rules("allow network a.test"), rules("deny exec a"), rules("ask exec a"),
		rules("deny apply a"), rules("deny secret a"), rules("deny secret a@a.test"), rules("allow exec git push*"),
	} {
		digest := merged(t, file).Digest()
		if other, ok := seen[digest]; ok {
			t.Errorf("%q and %q have one digest", file, other)
		}
		seen[digest] = file
	}
	if merged(t, "network = {allow = ['a.test'], deny = ['b.test']}").Digest() != merged(t, rules("allow network A.test", "deny network b.test:*")).Digest() {
		t.Error("network.allow and network.deny are not rows of the table")
	}
}

func TestWatchedPrograms(t *testing.T) {
	names, all := merged(t, rules("deny exec /bin/rm -rf*", "allow exec ls*")).WatchedPrograms()
	if all || !slices.Contains(names, "rm") || !slices.Contains(names, "git") || slices.Contains(names, "ls*") {
		t.Errorf("%v %v", names, all)
	}
	if _, all := merged(t, rules("ask exec py*")).WatchedPrograms(); !all {
		t.Error("a wildcard in the name can match any program")
	}
}

func TestMistakesInRulesNameTheirLine(t *testing.T) {
	good := rules("deny exec a")
	for file, want := range map[string]string{
		good + rules("never exec a"):                      ":6: \"never\" is not a decision",
		good + rules("deny file a"):                       ":7: \"file\" is not an action",
		good + "[[rule]]\naction = 'exec'":                ":5: a rule needs",
		good + "[[rule]]\nmtch = 'a'":                     `"rule.match"`,
		good + rules("allow network http://a.test"):       ":5: cannot allow",
		good + rules("allow network 0.0.0.0/0"):           ":5: cannot allow",
		good + rules("ask network GET a.test"):            ":5: a question is about a host",
		good + rules("deny secret A-B"):                   ":5: a secret is named",
		good + rules("deny apply !a"):                     ":5: a rule cannot start",
		good + rules("deny apply ../a"):                   ":5: the match of an apply rule",
		good + rules("deny exec /tmp/*"):                  ":5: an exec rule matches a program by its name",
		rules("deny exec " + strings.Repeat("a", 2000)):   ":1: a rule's match has at most",
		"[rule]\naction = 'exec'":                         "[[rule]]",
		"rule = ['a']":                                    "[[rule]]",
		"rule = [\n{action = 'exec', match = 'a'},\n]":    ":2: a rule needs",
		"rule.action = 'exec'":                            "rule",
		"[network]\nunlisted = 'allow'":                   ":2: \"allow\" is not what can become",
		good + strings.Replace(good, "rule", "RULE", 1):   "[[rule]]",
		"[network]\ndeny = ['a.test']\nDENY = ['b.test']": ":3: network.deny is given twice",
	} {
		_, err := Parse("f", []byte(file))
		if !fault.IsUsage(err) || !strings.Contains(err.Error()+fault.HintOf(err), want) {
			t.Errorf("%.70q: want %s in: %v", file, want, err)
		}
	}
}

func FuzzGlob(f *testing.F) {
	f.Add("a*b*bc", "abbbc")
	f.Add("ab*ba", "aba")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		re, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err == nil && strings.ToValidUTF8(s, "") == s && re.MatchString(s) != glob(pattern, s) {
			t.Fatalf("%q on %q", pattern, s)
		}
	})
}

func FuzzRule(f *testing.F) {
	f.Add("secret", "K*@*.test:1", "ask")
	f.Add("apply", "a/[b", "deny")
	f.Add("exec", "/a/b *", "allow")
	f.Fuzz(func(t *testing.T, action, match, decision string) {
		l, err := Parse("f", fmt.Appendf(nil, "[[rule]]\naction = %q\nmatch = %q\ndecision = %q", action, match, decision))
		if err != nil {
			return
		}
		p, err := Merge("/p", "/h", l)
		if err != nil {
			t.Fatal(err)
		}
		for _, q := range questions() {
			if v := verdict(p, q); v.Source == "f:1" && v.Decision != l.Rules[0].Decision {
				t.Fatalf("%s: %+v", q, v)
			}
		}
	})
}

func BenchmarkMergeWithNoFiles(b *testing.B) {
	for b.Loop() {
		p, _ := Merge("/p", "/h", Layer{Role: Machine}, Layer{}, Layer{Dir: "/p"}, Layer{})
		p.Digest()
	}
}
