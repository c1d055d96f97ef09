package hostrule

import (
	"strings"
	"testing"
)

func TestParseTarget(t *testing.T) {
	for in, want := range map[string]string{
		"example.com":            "example.com:80",
		"ExAmple.COM.:443":       "example.com:443",
		"_srv.a-b.example:0443":  "_srv.a-b.example:443",
		"xn--bcher-kva.example":  "xn--bcher-kva.example:80",
		"1password.com":          "1password.com:80",
		"1.2.3.4.example":        "1.2.3.4.example:80",
		"192.0.2.1.":             "192.0.2.1:80",
		"[2001:DB8:0::1]:22":     "[2001:db8::1]:22",
		"[::ffff:127.0.0.1]:443": "127.0.0.1:443",
		"[::ffff:7f00:1]":        "127.0.0.1:80",
	} {
		if got, err := ParseTarget(in, 80); err != nil || got.String() != want {
			t.Errorf("ParseTarget(%q) = %v, %v; want %s", in, got, err, want)
		}
	}
}

func TestParseTargetRefuses(t *testing.T) {
	for cause, inputs := range map[string][]string{
		"host is missing": {":80", ".:80"},
		"port is missing": {"example.com"},
		"1 to 65535":      {"a:0", "a:65536", "a:", "a:+80", "a:http", "a:*"},
		"four decimal":    {"2130706433:80", "0x7f.1:80", "0X7F000001:80", "127.1:80", "0177.0.0.1:80", "1.2.3.256:80", "a.0x:80"},
		"zone":            {"[fe80::1%eth0]:80", "[::ffff:10.0.0.1%x]:80"},
		"xn--":            {"bücher.example:80", "\u212a.example:80", "a。b:80", "\xff:80"},
		"cannot hold":     {"a b:80", "user@host:80", "a\x00.b:80", "a%2eb:80", "a/b:80", "*.a:80"},
		"each part":       {"a..b:80", ".a:80", "a..:80", strings.Repeat("a", 64) + ".b:80"},
		"at most 253":     {strings.Repeat("a.", 127) + "b:80"},
		"hyphen":          {"-rf:80"},
		"brackets":        {"[example.com]:80", "[::1:80", "[::1]80", "[1.2.3.4]:80"},
		"valid IPv6":      {"a:b:80"},
	} {
		for _, in := range inputs {
			if got, err := ParseTarget(in, 0); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("ParseTarget(%q) = %v, %v; want an error about %q", in, got, err, cause)
			}
		}
	}
}

// A target in normal form is stable, inert, and allowed by the flag that its
// refusal names.
func FuzzTarget(f *testing.F) {
	for _, s := range []string{"Example.com.:443", "[::ffff:1.2.3.4]:1", "0x7f.1", "[fe80::1%a]:80", "::1", "a_b:22"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := ParseTarget(s, 80)
		if err != nil {
			if strings.ContainsFunc(err.Error(), func(c rune) bool { return c < ' ' || c > '~' }) {
				t.Fatalf("the error %q is not printable ASCII", err)
			}
			return
		}
		if again, err := ParseTarget(got.String(), 0); err != nil || again != got {
			t.Fatalf("%q became %v, then %v, %v", s, got, again, err)
		}
		if strings.Trim(got.String(), "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]") != "" {
			t.Fatalf("%q became %q", s, got)
		}
		var l List
		if follow(t, &l, l.Check(got).Flag); !l.Check(got).Allowed {
			t.Fatalf("the flag for %v does not allow it", got)
		}
	})
}
