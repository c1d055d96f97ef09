package hook

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func awkwardText() *rapid.Generator[string] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"'", "''", `"`, `\`, "\\\n", "\n", "\r\n", "$(echo x)", "`echo x`", "$HOME", "!!", "=ls", "~", "*", ")", "#", " ", "cd ", "é", "\uFFFD", "-", followAfter, printfBefore}),
		rapid.Map(rapid.ByteMin(1), func(c byte) string { return string([]byte{c}) }),
	)
	return rapid.Map(rapid.SliceOfN(piece, 1, 12), func(parts []string) string { return strings.Join(parts, "") })
}

func TestEveryShellReadsAQuotedWordBack(t *testing.T) {
	for _, shell := range [][]string{{"bash"}, {"dash"}, {"zsh", "-f"}, {"zsh", "-f", "-o", "rcquotes", "-o", "extendedglob"}} {
		t.Run(strings.Join(shell, " "), func(t *testing.T) {
			program := testenv.Program(t, shell[0])
			line, want := `printf '%s\0'`, ""
			for i := range 400 {
				s := awkwardText().Example(i)
				line, want = line+" "+word(s), want+s+"\x00"
			}
			if !utf8.ValidString(line) {
				t.Fatal("JSON could not carry the line")
			}
			for _, locale := range []string{"C", "C.UTF-8"} {
				cmd := exec.Command(program, append(shell[1:], "-c", line)...)
				cmd.Env = []string{"LC_ALL=" + locale}
				if got, err := cmd.Output(); err != nil || string(got) != want {
					t.Fatalf("%s: %v\n got %q\nwant %q", locale, err, got, want)
				}
			}
		})
	}
}

func wrapperFor(name string) Wrapper {
	h, _ := Named(name)
	return Wrapper{Harness: h, Cordon: "/opt/my tools/cordon", Project: "/src/it's -- a -c project", Shell: "bash"}
}

func TestOnlyOurOwnLinesAreUnwrapped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SampledFrom(Names())
		first, second := wrapperFor(names.Draw(t, "first")), wrapperFor(names.Draw(t, "second"))
		line := "x" + awkwardText().Draw(t, "line")
		wrapped := first.contain(line)
		if got := second.Unwrap(wrapped); got != line {
			t.Fatalf("%q gave %q", wrapped, got)
		}
		elsewhere := first
		elsewhere.Project = "/"
		for _, forged := range []string{wrapped + "; id", wrapped + " >x", "id; " + wrapped, "A=1 " + wrapped, elsewhere.contain(line)} {
			if got := second.Unwrap(forged); got != forged {
				t.Fatalf("%q was taken for ours, and gave %q", forged, got)
			}
		}
	})
}

func TestLinesThatNoShellCanBeGiven(t *testing.T) {
	for line, want := range map[string]string{"a\x00b": "NUL", strings.Repeat("'", maxLine/2): "longer than"} {
		if _, err := wrapperFor("claude").Contain(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestSimpleCall(t *testing.T) {
	listed := []string{"gh", "/usr/bin/open"}
	for line, want := range map[string][]string{
		"gh":                            {"gh"},
		"  gh pr\tlist\n":               {"gh", "pr", "list"},
		`"g"h 'a b' "c \" \$d \e" f\ g`: {"gh", "a b", `c " $d \e`, "f g"},
		`gh '' '$(id)' "*" \* HEAD~1`:   {"gh", "", "$(id)", "*", "*", "HEAD~1"},
		"gh --title=é 'a\nb'":           {"gh", "--title=é", "a\nb"},
		"/usr/bin/open x":               {"/usr/bin/open", "x"},
	} {
		if got := SimpleCall(line, listed); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", line, got)
		}
		if got := SimpleCall(wrapperFor("codex").Unwrap(wrapperFor("claude").OnHost(want)), listed); !slices.Equal(got, want) {
			t.Errorf("%q came back from a chained hook as %q", line, got)
		}
	}
	for _, line := range []string{
		"", "#gh", "git", "ghx", "GH", "./gh", "/usr/bin/gh", "open", "env gh", "command gh", "time gh", "! gh", "coproc gh",
		"A=1 gh", "A=1", "gh >x", "gh 2>&1", "gh <x", ">x gh", "gh <<<x", "gh <<E\nx\nE",
		"gh $(id)", "gh `id`", `gh "$(id)"`, "gh <(id)", "gh $A", `gh "$A"`, "gh ${A:-x}", "gh $((1))", "gh $'a'", `gh $"a"`,
		"gh *", "gh a?", "gh [a]", "gh {a,b}", "gh ~", "gh a=~/x", "gh =ls", "gh @(a)",
		"gh &", "gh;", "gh; gh", "gh\ngh", "gh && gh", "gh || gh", "gh | gh", "gh |& gh", "(gh)", "{ gh; }", "gh() { id; }",
		"gh 'a", "gh #c", "gh a\r\n", "g\x00h", "gh \xff", "gh " + strings.Repeat("$(", maxSimple/2-2), "gh " + strings.Repeat("a", maxSimple),
	} {
		if got := SimpleCall(line, listed); got != nil {
			t.Errorf("%.40q stays on the host as %q", line, got)
		}
	}
}

func TestASimpleCallHasTheWordsThatBashGivesIt(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", " ", " ", "'", `"`, `\`, `\\`, `\"`, "\\\n", "'b c'", `"d e"`, "$", "~", "=", ":", "#", "!", "é", "{", ",", "}", "*", "\n", "%", "^"})
	script, want, calls := `gh() { printf '%s\0' gh "$@"; echo; }`+"\n", "", 0
	for i := range 1500 {
		line := "gh " + strings.Join(rapid.SliceOfN(piece, 1, 7).Example(i), "")
		if argv := SimpleCall(line, []string{"gh"}); argv != nil {
			script, want, calls = script+"eval "+quote(line)+"\n", want+strings.Join(argv, "\x00")+"\x00\n", calls+1
		}
	}
	cmd := exec.Command(testenv.Program(t, "bash"))
	cmd.Stdin = strings.NewReader(script)
	got, err := cmd.CombinedOutput()
	if err != nil || calls < 100 {
		t.Fatalf("%d calls: %v", calls, err)
	}
	ours, theirs := strings.Split(want, "\x00\n"), strings.Split(string(got), "\x00\n")
	for i := range ours {
		if ours[i] != theirs[i] {
			t.Fatalf("call %d is %q, and for bash %q", i, ours[i], theirs[i])
		}
	}
}

func FuzzLine(f *testing.F) {
	w := wrapperFor("claude")
	for _, seed := range []string{`gh "a\"" 'b'`, w.contain("cd \xff'"), w.OnHost([]string{"gh", "a b"})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got := unquote(quote(line)); got != line {
			t.Fatalf("came back as %q", got)
		}
		if argv := SimpleCall(w.Unwrap(line), []string{"gh"}); argv != nil && argv[0] != "gh" {
			t.Fatalf("%q is not listed", argv)
		}
	})
}
