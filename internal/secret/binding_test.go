package secret

import (
	"strings"
	"testing"
	"time"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error()+"\n"+fault.HintOf(err), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestParseBinding(t *testing.T) {
	for spec, want := range map[string]Binding{
		"KEY@api.test":                           {Name: "KEY", Host: "api.test"},
		" key_2@API.Test.:1 ":                    {Name: "key_2", Host: "api.test", Port: 1},
		"KEY@*.api.test:8443, uses=3,expires=1h": {Name: "KEY", Host: "*.api.test", Port: 8443, Uses: 3, Expires: time.Hour},
		"KEY@[2001:DB8::1]:443":                  {Name: "KEY", Host: "2001:db8::1", Port: 443},
		"KEY@api.test,expires=7D":                {Name: "KEY", Host: "api.test", Expires: 7 * 24 * time.Hour},
		"KEY@::1":                                {Name: "KEY", Host: "::1"},
	} {
		if got, err := ParseBinding(spec); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", spec, got, err)
		}
	}
	for spec, cause := range map[string]string{
		"KEY":                        "needs the host",
		"@api.test":                  "named as a variable",
		"1KEY@api.test":              "named as a variable",
		"KEY@":                       "host is missing",
		"KEY@*":                      "whole first label",
		"KEY@*.com":                  "two labels",
		"KEY@*.10.0.0.1":             "two labels",
		"KEY@https://api.test":       "not to a URL",
		"KEY@10.0.0.0/8":             "or a range",
		"KEY@api.test:0":             "a port is",
		"KEY@a.test,b.test":          "a binding of its own",
		"KEY@api.test,uses=0":        "from 1 up",
		"KEY@api.test,expires=5":     "as 90s",
		"KEY@api.test,expires=-1s":   "as 90s",
		"KEY@api.test,uses=1,uses=2": "twice",
	} {
		_, err := ParseBinding(spec)
		wantError(t, err, cause)
	}
}

func TestAValueInPlaceOfANameIsNotRepeated(t *testing.T) {
	for _, spec := range []string{"KEY=hunter-two@api.test", "hunter-two@api.test", "hunter-two"} {
		if _, err := ParseBinding(spec); err == nil || strings.Contains(err.Error()+fault.HintOf(err), "hunter") {
			t.Errorf("%q: %v", spec, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		binding, allow string
		warns          bool
	}{
		{"api.test", "api.test", false},
		{"api.test", "api.test:8443", false},
		{"api.test", "*", false},
		{"api.test", "GET api.test/v1/**", false},
		{"*.api.test", "eu.api.test:8443", false},
		{"*.api.test", "GET eu.api.test", false},
		{"*.eu.api.test", "*.api.test", false},
		{"10.0.0.5:80", "10.0.0.0/8", false},
		{"127.0.0.1:8080", "other.test", false},
		{"api.test", "other.test", true},
		{"api.test:8443", "api.test", true},
		{"*.api.test", "api.test", true},
	} {
		var rules hostrule.List
		must(t, rules.Allow(c.allow))
		if got := binding(t, "KEY@"+c.binding).Warnings(value, &rules); len(got) > 0 != c.warns {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	got := strings.Join(binding(t, "KEY@*.api.test").Warnings("short", new(hostrule.List)), "\n")
	if !strings.Contains(got, "add --allow '*.api.test'") || !strings.Contains(got, "under 8 bytes") {
		t.Errorf("got %q", got)
	}
}

func FuzzParseBinding(f *testing.F) {
	f.Add("KEY@api.test,expires=1.5d")
	f.Add("KEY@*.api.test:8443,uses=3,expires=1h")
	f.Add("KEY@[::ffff:1.2.3.4]:1")
	f.Fuzz(func(t *testing.T, spec string) {
		b, err := ParseBinding(spec)
		if err != nil {
			return
		}
		if again, err := ParseBinding(b.String()); err != nil || again != b {
			t.Fatalf("%+v reads back as %+v, %v", b, again, err)
		}
		var rules hostrule.List
		must(t, rules.Allow(b.Place()))
		if !b.reachable(&rules) && len(b.Host) < 250 {
			t.Fatalf("--allow %s does not reach it", b.Place())
		}
	})
}
