package hostrule

import (
	"net/netip"
	"strings"
	"testing"
)

func target(t *testing.T, s string) Target {
	t.Helper()
	parsed, err := ParseTarget(s, 0)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ rules, allowed, refused string }{
		{"", "", "a.example:443 192.0.2.1:80"},
		{"a.example", "a.example:80 A.EXAMPLE.:443", "a.example:22 x.a.example:443 xa.example:443 a.example.net:443"},
		{"a.example:22", "a.example:22", "a.example:443"},
		{"a.example:*", "a.example:1 a.example:65535", "b.example:1"},
		{"*.a.example", "x.a.example:443 y.x.a.example:80", "a.example:443 xa.example:443 x.a.example.net:443"},
		{"*", "a.example:443 192.0.2.1:80", "a.example:22"},
		{"192.0.2.0/24:22", "192.0.2.255:22 [::ffff:192.0.2.1]:22", "192.0.3.0:22 192.0.2.1:443 a.example:22"},
		{"[2001:db8::1]:22", "[2001:db8:0::1]:22", "[2001:db8::2]:22"},
		{"@npm", "registry.npmjs.org:443", "pypi.org:443"},
		{"!up.a.example *.a.example:*", "x.a.example:22", "up.a.example:443 UP.a.example.:22"},
		{"a.example !a.example:80", "a.example:443", "a.example:80"},
		{"a.example !*", "", "a.example:443"},
		{"* !192.0.2.0/24", "198.51.100.1:80", "192.0.2.1:80 [64:ff9b::c000:201]:80 [2002:c000:201::]:80"},
		{"a.example=192.0.2.1 192.0.2.1", "192.0.2.1:443", "a.example:443"},
	} {
		l := listOf(t, c.rules)
		for want, targets := range map[bool]string{true: c.allowed, false: c.refused} {
			for s := range strings.FieldsSeq(targets) {
				if v := l.Check(target(t, s)); v.Allowed != want || v.Reason == "" {
					t.Errorf("with %q, %s got %+v", c.rules, s, v)
				}
			}
		}
	}
}

func TestRefusalsNameTheFlag(t *testing.T) {
	l := listOf(t, "!no.example")
	for s, want := range map[string]Verdict{
		"a.example:443":    {Reason: "not on the allowlist", Flag: "--allow a.example"},
		"a.example:22":     {Reason: "not on the allowlist", Flag: "--allow a.example:22"},
		"[2001:db8::1]:22": {Reason: "not on the allowlist", Flag: "--allow '[2001:db8::1]:22'"},
		"no.example:443":   {Reason: "denied by no.example:*"},
	} {
		if got := l.Check(target(t, s)); got != want {
			t.Errorf("%s: got %+v, want %+v", s, got, want)
		}
	}
}

func TestGuardedAddresses(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("203.0.113.9"), netip.MustParseAddr("2001:db8::9")}
	for kind, addrs := range map[string]string{
		"loopback":     "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1",
		"unspecified":  "0.0.0.0 ::",
		"private":      "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fd00::1 64:ff9b::a00:1 2002:c0a8:101::1",
		"link-local":   "169.254.1.1 fe80::1 fe80::1%eth0 2002:a9fe:101::",
		"carrier":      "100.64.0.0 100.127.255.255",
		"multicast":    "224.0.0.1 239.1.1.1 ff02::1",
		"this machine": "203.0.113.9 ::ffff:203.0.113.9 2001:db8::9 64:ff9b::cb00:7109",
		"reserved":     "0.1.2.3 255.255.255.255 198.19.0.1 192.0.0.8 fec0::1 ::10.0.0.1 64:ff9b:1::1 2001::1",
		"public":       "203.0.113.1 172.32.0.1 100.128.0.0 100.63.255.255 2001:db8::1 64:ff9b::cb00:7101 2002:cb00:7101::",
	} {
		for s := range strings.FieldsSeq(addrs) {
			addr := netip.MustParseAddr(s)
			for _, to := range []Target{target(t, "a.example:443"), {Host{addr: addr.Unmap().WithZone("")}, 443}} {
				l := listOf(t, "* a.example")
				v := l.CheckAddr(to, addr, own)
				if v.Allowed != (kind == "public") || !strings.Contains(v.Reason, kind) {
					t.Errorf("%v at %s: got %+v, want %s", to, s, v, kind)
				}
				if v.Allowed {
					continue
				}
				if follow(t, l, v.Flag); !l.CheckAddr(to, addr, own).Allowed {
					t.Errorf("%v at %s: %s does not allow it", to, s, v.Flag)
				}
			}
		}
	}
}

func TestWhatLiftsTheGuard(t *testing.T) {
	for rules, want := range map[string]bool{
		"":                             false,
		"a.example=10.0.0.1":           true,
		"a.example=10.0.0.2":           false,
		"b.example=10.0.0.1":           false,
		"10.0.0.0/8":                   true,
		"10.0.0.1:22":                  false,
		"*:*":                          false,
		"a.example=10.0.0.1 !10.0.0.1": false,
		"10.0.0.0/8 !10.0.0.0/24":      false,
	} {
		v := listOf(t, "a.example "+rules).CheckAddr(target(t, "a.example:443"), netip.MustParseAddr("10.0.0.1"), nil)
		if v.Allowed != want {
			t.Errorf("with %q: got %+v", rules, v)
		}
	}
}
