package hostrule

import (
	"bufio"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"

	"cordon/internal/fault"
)

// ask reads "METHOD TARGET[ | HEADER]" as a server would, or returns nil.
func ask(line string) *http.Request {
	line, header, _ := strings.Cut(line, " | ")
	r, _ := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\n" + header + "\r\n\r\n")))
	return r
}

func TestRequests(t *testing.T) {
	for rules, c := range map[string]struct{ pass, refuse []string }{
		"get,HEAD+a.example/org/** POST+a.example/org/*/git-upload-pack": {
			pass: []string{
				"GET /org", "GET /org/", "HEAD /org/a/b?c=/../d", "GET /%6frg/a", "GET /org/a%2Fb", "GET /org/a...b/100%25",
				"POST /org/r.git/git-upload-pack", "GET /org/a | X-HTTP-Method-Override: HEAD",
			},
			refuse: []string{
				"GET /", "GET /organ", "GET /Org/a", "get /org/a", "PUT /org/a", "OPTIONS *", "GET /org%2Fa",
				"GET /org/../x", "GET /org/%2e%2E/x", "GET /org/a%2f..%2f..%2fx", "GET /org/..;/x", "GET /org/..%20/x",
				`GET /org/..\x`, "GET /org/..%5cx", "GET /org/%252e%252e/x", "GET /org/%25u002e", "GET /org/%c0%ae%c0%ae/x",
				"GET /org//a", "GET //org/a", "GET /org/a%00", "GET /org/./a",
				"POST /org/r/git-receive-pack", "POST /org/r/git-receive-pack?/git-upload-pack", "POST /org/r%2Fgit-receive-pack/git-upload-pack",
				"POST /org/r%3F/git-upload-pack", "POST /org/r#/git-upload-pack",
				"GET /org/a | X-HTTP-Method-Override: DELETE", "GET /org/a | x_http_method: GET, PUT", "GET /org/a?x=1&%5Fmethod=DELETE",
				"GET /org/a | X-Original-URL: /x", "GET /org/a | Upgrade: websocket",
			},
		},
		"a.example !POST+a.example/**/git-receive-pack !*+a.example/admin/**": {
			pass: []string{"POST /r/git-upload-pack", "GET /r/git-receive-pack", "GET /administer", "GET /x | Upgrade: websocket"},
			refuse: []string{
				"POST /git-receive-pack", "POST /o/r/git-receive-pack/", "post /r/GIT-receive-pack", "POST /r/git%2Dreceive-pack",
				"POST /r%2Fgit-receive-pack", "POST /r/git-receive-pack.", "POST /r/git-receive-pack;x", "POST /r/git-receive-pack/x/..",
				"GET /r/git-receive-pack | X-Method-Override: post", "GET //admin", "GET /x/../admin", "BREW /admin", "GET /x | X-Rewrite-URL: /admin",
			},
		},
		// With no path to keep to, it does not matter how one is read.
		"GET,WEBSOCKET+a.example": {
			pass:   []string{"GET /a//b/../c;d", "GET /x | Upgrade: websocket"},
			refuse: []string{"POST /", "HEAD /"},
		},
		"GET+a.example !a.example":   {refuse: []string{"GET /"}},
		"GET+a.example:80":           {refuse: []string{"GET /"}},
		"GET+a.example/x *.example":  {pass: []string{"POST /y"}},
		"*+*.example/v*/*.tgz":       {pass: []string{"PUT /v1/a.b.tgz"}, refuse: []string{"GET /v1/a/b.tgz", "GET /v1/a.tgz/"}},
		"GET+a.example/@scope%2fp/*": {pass: []string{"GET /@scope%2Fp/1"}, refuse: []string{"GET /@scope%2Fq/1"}},
	} {
		l := listOf(t, rules)
		for want, lines := range map[bool][]string{true: c.pass, false: c.refuse} {
			for _, line := range lines {
				if v := l.CheckRequest(target(t, "a.example:443"), ask(line)); v.Allowed != want {
					t.Errorf("%s: %s: %+v", rules, line, v)
				}
			}
		}
	}
}

func TestRefusedRequestNamesItsFlag(t *testing.T) {
	l := listOf(t, "GET+a.example:*/x")
	for _, c := range [][3]string{
		{"a.example:443", "POST /a/b?key=1", "--allow 'POST a.example/a/b'"},
		{"a.example:81", "GET /x | Upgrade: websocket", "--allow 'GET,WEBSOCKET a.example:81/x'"},
		{"a.example:443", "POST /**", "--allow a.example"},
		{"a.example:443", "* /a", "--allow a.example"},
		{"a.example:443", "GET /a/../b", "--allow a.example"},
	} {
		to, r := target(t, c[0]), ask(c[1])
		v, wider := l.CheckRequest(to, r), listOf(t, "GET+a.example:*/x")
		if follow(t, wider, v.Flag); v.Flag != c[2] || strings.Contains(v.Reason, "key") || !wider.CheckRequest(to, r).Allowed {
			t.Errorf("%s: %+v", c[1], v)
		}
	}
}

func TestOnlyNarrowedHostsAreOpened(t *testing.T) {
	l := listOf(t, "whole.example GET+whole.example GET+*.b.example:443 c.example !PUT+c.example GET+[2001:db8::1]/x HEAD+@pypi")
	for to, want := range map[string]bool{
		"whole.example:443": false, "x.b.example:443": true, "x.b.example:80": false, "c.example:443": true,
		"[2001:db8::1]:80": true, "pypi.org:443": true, "other.example:443": false,
	} {
		if l.Narrowed(target(t, to)) != want {
			t.Errorf("%s: want %v", to, want)
		}
	}
	want := []string{"*.b.example", "2001:db8::1", "c.example", "files.pythonhosted.org", "pypi.org", "whole.example"}
	if got := l.NarrowedHosts(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNarrowRuleForAnAddressOpensItToNoName(t *testing.T) {
	l, literal := listOf(t, "* GET+10.0.0.1/x"), target(t, "10.0.0.1:80")
	addr, _ := literal.Host.Addr()
	if !l.CheckAddr(literal, addr, nil).Allowed || l.CheckAddr(target(t, "a.example:80"), addr, nil).Allowed {
		t.Error("the address is for its own rule only")
	}
	// "*" allows every request, but is not what lets this address be reached.
	if to := literal; !l.Narrowed(to) || l.CheckRequest(to, ask("POST /y")).Allowed {
		t.Error(`"*" widened a private address`)
	}
}

func TestBadNarrowRules(t *testing.T) {
	for spec, want := range map[string]string{
		"PSOT a.example": "not a method", "GET, HEAD a.example": "one space", "GET,* a.example": "not a method",
		"GET *": "every host", "GET 10.0.0.0/8": "not a range", "GET https://a.example/": "not a URL", "GET /x": "host is missing",
		"GET a.example/x?y": "without a query", "GET a.example/a/../b": "servers differ", "GET a.example/a**": "whole segments",
		"GET a.example/é": "ASCII", "GET a.example/%2a": "asterisk",
	} {
		if err := new(List).Deny(spec); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestCheckName(t *testing.T) {
	l := listOf(t, "*.a.example:22 GET+b.example c.example !c.example:80 d.example:25 !d.example:25 !x.a.example 10.0.0.0/8")
	for name, want := range map[string]bool{
		"y.a.example": true, "b.example": true, "c.example": true,
		"a.example": false, "d.example": false, "x.a.example": false,
	} {
		if v := l.CheckName(target(t, name+":1").Host); v.Allowed != want {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestWidened(t *testing.T) {
	l, opened := listOf(t, "!*.no.example !10.0.0.0/8 !c.example:80"), []string{"a.example", "*.b.example"}
	for spec, want := range map[string]string{
		"c.example": "", "*": "", "PUT a.example/x": "", "GET x.b.example": "", "GET *.x.b.example": "",
		"GET b.example": "does not cover b.example", "GET *.a.example": "does not cover", "GET @npm": "does not cover",
		"x.no.example": "denied by *.no.example", "10.1.0.0/16": "denied by 10.0.0.0/8", "c.example:80": "denied by", "a b c": "one space",
	} {
		wider, err := l.Widened(spec, opened)
		if want == "" && (err != nil || len(wider.allow) == 0) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	if len(l.allow) > 0 {
		t.Errorf("the first list changed: %v", l.allow)
	}
}

// However often a server decodes a path before it resolves it, an allowed one
// stays beneath its rule, and a denied one is caught.
func FuzzPath(f *testing.F) {
	for _, s := range []string{"/org/a", "/org/%2e%2e/x", "/x/../org", "/org/a%2f..%2f..", "/org/%252e%252e", "//org", "/org/%25%32%65%25%32%65"} {
		f.Add(s)
	}
	e, err := ParseEndpoint("GET /org/**")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := url.ParseRequestURI(raw)
		if err != nil {
			return
		}
		r := &http.Request{Method: "GET", URL: u}
		covered, touched := e.Covers(r), e.touches(readRequest(r))
		for p, i := pathOf(r), 0; i < 4 && err == nil; i++ {
			beneath := strings.HasPrefix(path.Clean(strings.ReplaceAll(p, `\`, "/"))+"/", "/org/")
			if covered && i > 0 && !beneath || beneath && !touched {
				t.Fatalf("%q can be read as %q; covered %v, touched %v", raw, p, covered, touched)
			}
			p, err = url.PathUnescape(p)
		}
	})
}
