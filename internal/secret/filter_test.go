package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed(100)
	os.Exit(m.Run())
}

// stream passes text through a filter in writes of the sizes that next gives.
func stream(open func(io.Writer) io.WriteCloser, text string, next func() int) string {
	var out strings.Builder
	w := open(&out)
	for rest := []byte(text); len(rest) > 0; {
		n := min(next(), len(rest))
		_, _ = w.Write(rest[:n])
		clear(rest[:n]) // the caller may reuse its buffer
		rest = rest[n:]
	}
	_ = w.Close()
	return out.String()
}

func each(n int) func() int { return func() int { return n } }

func TestScrubbedForms(t *testing.T) {
	const odd = `a"b/c<d e?>>>???~~~`
	r := newRig(t)
	key := r.bind("KEY@api.test", odd)
	for _, form := range []string{
		odd, url.QueryEscape(odd), url.PathEscape(odd), `a\"b/c<d e?>>>???~~~`, `a\"b\/c<d e?>>>???~~~`, `a\"b/c\u003cd e?\u003e\u003e\u003e???~~~`,
	} {
		if got := r.ScrubString("[" + form + "]"); got != "["+key+"]" {
			t.Errorf("%s: got %s", form, got)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "x", "xy"} {
			if got := r.ScrubString(encoding.EncodeToString([]byte(before + odd + "z"))); !strings.Contains(got, key) || len(got) > len(key)+8 {
				t.Errorf("after %q: got %s", before, got)
			}
		}
	}
	r.Know("an-exposed-value")
	r.bind("SHORT@api.test", "e")
	if got := r.ScrubString("an-exposed-value"); got != "an-exposed-value" {
		t.Errorf("got %q", got)
	}
}

func TestScrubHoldsBackOnlyWhatCouldBeAValue(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@api.test", value)
	var out strings.Builder
	w := r.Scrub(&out)
	for _, step := range [][2]string{
		{"data: 1\n\n", "data: 1\n\n"}, {"a real/v", "a "}, {"ery\n", "real/very\n"}, {value[:9], ""}, {value[9:], key}, {" real", " "},
	} {
		out.Reset()
		if _, err := io.WriteString(w, step[0]); err != nil || out.String() != step[1] {
			t.Errorf("after %q: got %q, %v", step[0], out.String(), err)
		}
	}
	if must(t, w.Close()); out.String() != " real" {
		t.Errorf("at the end: got %q", out.String())
	}
}

func TestWhatIsHeldBackDoesNotConfirmAGuess(t *testing.T) {
	r := newRig(t)
	r.bind("KEY@api.test", value)
	for n := 3; n < len(value)-1; n++ {
		var right, wrong strings.Builder
		_, _ = io.WriteString(r.Scrub(&right), "> "+value[:n+1])
		_, _ = io.WriteString(r.Scrub(&wrong), "> "+value[:n]+"!")
		if right.String() != wrong.String() {
			t.Errorf("byte %d: %q if right, %q if wrong", n, right.String(), wrong.String())
		}
	}
}

func TestAFilterReportsAFailedWrite(t *testing.T) {
	_, w := io.Pipe()
	must(t, w.Close())
	if _, err := newRig(t).Scrub(w).Write([]byte("text")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// Values of two letters overlap each other and themselves in every way.
func TestAStreamReadsAsAStringDoes(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t)
		values := rapid.SliceOfN(rapid.StringMatching(`[AB]{8,12}`), 1, 3).Draw(rt, "values")
		for i, v := range values {
			r.bind("KEY"+strings.Repeat("_", i)+"@api.test", v)
		}
		piece := rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[AB \n]{0,9}`))
		text := strings.Join(rapid.SliceOf(piece).Draw(rt, "pieces"), "")
		size := func() int { return rapid.IntRange(1, 20).Draw(rt, "size") }
		scrubbed, hidden := stream(r.Scrub, text, size), stream(r.Redacting, text, size)
		if scrubbed != r.ScrubString(text) || hidden != r.Redact(text) {
			rt.Fatalf("%q\n%q\n%q\n%q", scrubbed, r.ScrubString(text), hidden, r.Redact(text))
		}
		for _, v := range values {
			if strings.Contains(scrubbed+" "+hidden, v) {
				rt.Fatalf("%s is left in %q or %q", v, scrubbed, hidden)
			}
		}
	})
}

// Built from parts, so that scanners do not take this file for a leak.
var (
	githubToken = "ghp" + "_" + strings.Repeat("a1B2", 9)
	pemKey      = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXk\nAAAA\n-----END OPENSSH PRIVATE KEY-----"
)

func TestRedact(t *testing.T) {
	r := newRig(t)
	r.bind("KEY@api.test", value)
	r.Know("first\nsecond\n")
	r.Know("7 bytes")
	for text, want := range map[string]string{
		"x" + value + "y":                                     "x#y",
		"first\r\nsecond\r\n":                                 "#\r\n",
		"TOKEN=" + githubToken + ";":                          "TOKEN=#;",
		"sk-ant-api03-" + githubToken:                         "#",
		"AKIA" + "ABCDEFGH23456789 key":                       "# key",
		"a eyJhbGci" + "OiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln. b": "a #. b",
		"Authorization: bearer 0123456789abc/def==\n":         "Authorization: bearer #\n",
		"https://me:p%40ss@git.test/a:b@c":                    "https://me:#@git.test/a:b@c",
		"a\n" + pemKey + "\nb":                                "a\n#\nb",
		"cut " + pemKey[:50]:                                  "cut #",
		// These stay.
		"7 bytes and more":                          "",
		"task-" + strings.Repeat("a", 40):           "",
		"Basic internationalisation":                "",
		"ssh://git@git.test:22/a http://a.test:80/": "",
		"-----BEGIN CERTIFICATE-----\nAAAA":         "",
		strings.Repeat("0123456789abcdef", 4):       "",
	} {
		if want = strings.ReplaceAll(want, "#", redacted); want == "" {
			want = text
		}
		if got := r.Redact(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
		for size := 1; size < len(text); size++ {
			if got := stream(r.Redacting, text, each(size)); got != want {
				t.Fatalf("%q in writes of %d: got %q, want %q", text, size, got, want)
			}
		}
	}
}

func TestRedactingAnEndlessLine(t *testing.T) {
	r := newRig(t)
	r.Know(value)
	line := strings.Repeat("some text "+value+" "+githubToken+" Bearer 0123456789abcdef "+pemKey[:20]+" ", 2000) + strings.Repeat("x", 5*maxShape)
	var out bytes.Buffer
	w := r.Redacting(&out).(*filter)
	for rest := line; rest != ""; rest = rest[min(len(rest), 4093):] {
		if _, err := io.WriteString(w, rest[:min(len(rest), 4093)]); err != nil || len(w.held) > 2*maxShape {
			t.Fatalf("it holds %d bytes, %v", len(w.held), err)
		}
	}
	if must(t, w.Close()); out.String() != r.Redact(line) {
		t.Error("the stream differs from the string")
	}
}

func FuzzFilters(f *testing.F) {
	f.Add(value, "a "+value+"\n"+pemKey+"\nBearer "+githubToken+" x://a:b@c", uint8(3))
	f.Add("", pemKey+"Bearer 0123456789abcdef", uint8(1))
	f.Add("AAAAAAAA", "AAAAAAAAAAAAAAAAAAAAA", uint8(0))
	f.Fuzz(func(t *testing.T, known, text string, size uint8) {
		r := newRig(t)
		r.learn(known, "#")
		if got, want := stream(r.Scrub, text, each(int(size)+1)), r.ScrubString(text); got != want {
			t.Fatalf("scrubbed as %q, and as a string %q", got, want)
		}
		got, want := stream(r.Redacting, text, each(int(size)+1)), r.Redact(text)
		if got != want && len(text) < maxShape {
			t.Fatalf("redacted as %q, and as a string %q", got, want)
		}
		for part := range strings.SplitSeq(got, redacted) {
			if len(known) >= minKnown && strings.Contains(part, known) {
				t.Fatalf("it is left in %q", got)
			}
		}
	})
}

func BenchmarkRedact(b *testing.B) {
	r := newRig(b)
	r.bind("KEY@api.test", githubToken)
	for b.Loop() {
		r.Redact("go test -run TestSomething -count=1 ./internal/... -coverprofile=/tmp/cover.out")
	}
}

func BenchmarkScrub(b *testing.B) {
	r := newRig(b)
	r.bind("KEY@api.test", githubToken)
	chunk := bytes.Repeat([]byte(`data: {"type":"content_block_delta","delta":{"text":"Hello"}}`+"\n\n"), 512)
	b.SetBytes(int64(len(chunk)))
	for w := r.Scrub(io.Discard); b.Loop(); {
		_, _ = w.Write(chunk)
	}
}

func BenchmarkBind(b *testing.B) {
	for b.Loop() {
		newRig(b).bind("KEY@api.test", githubToken)
	}
}
