package hostrule

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
)

// listOf reads rules with spaces between: !X denies, X=IP pins, X allows.
// A plus sign stands for the space after a rule's methods.
func listOf(t *testing.T, specs string) *List {
	t.Helper()
	l := new(List)
	for spec := range strings.FieldsSeq(specs) {
		spec = strings.Replace(spec, "+", " ", 1)
		add := l.Allow
		if rest, ok := strings.CutPrefix(spec, "!"); ok {
			add, spec = l.Deny, rest
		} else if strings.Contains(spec, "=") {
			add = l.Pin
		}
		if err := add(spec); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

// follow does what a user does with the flag that a refusal names.
func follow(t *testing.T, l *List, flag string) {
	t.Helper()
	name, arg, _ := strings.Cut(flag, " ")
	add := l.Allow
	if name == "--resolve" {
		add = l.Pin
	}
	if err := add(strings.Trim(arg, "'")); err != nil {
		t.Fatalf("%s: %v", flag, err)
	}
}

func described(l *List) [3][]string {
	allow, deny, pins := l.Describe()
	return [3][]string{allow, deny, pins}
}

func TestBadRules(t *testing.T) {
	var l List
	for _, c := range []struct {
		add        func(string) error
		spec, want string
	}{
		{l.Allow, "", "host is missing"},
		{l.Allow, "https://example.com/x", "not a URL\nWrite the host alone: example.com"},
		{l.Allow, "https://\x1b[2J/", "alone: example.com"},
		{l.Allow, "example.com/x", "needs methods"},
		{l.Allow, "example.com:99999", "1 to 65535"},
		{l.Allow, "a.example,b.example", "one host"},
		{l.Allow, "@nmp", "@npm, "},
		{l.Allow, "@", "no such preset"},
		{l.Allow, "*example.com", "whole first label"},
		{l.Allow, "a.*.com", "whole first label"},
		{l.Allow, "*.10.0.0.1", "no wildcard"},
		{l.Allow, "10.0.0.0/33", "a range is written"},
		{l.Allow, "10.1.2.3/8", "write 10.0.0.0/8 for the whole range, or 10.1.2.3"},
		{l.Allow, "0.0.0.0/0", "every private network"},
		{l.Allow, "::ffff:0:0/96", "every private network"},
		{l.Deny, "a b", `cannot deny "a b"`},
		{l.Pin, "example.com:443:127.0.0.1", "HOST=IP"},
		{l.Pin, "example.com:443=127.0.0.1", "no port"},
		{l.Pin, "example.com=127.0.0.1:80", "no port"},
		{l.Pin, "example.com=other.example", "not to another name"},
		{l.Pin, "10.0.0.1=127.0.0.1", "only a name"},
		{l.Pin, "*.example.com=127.0.0.1", "cannot hold '*'"},
	} {
		err := c.add(c.spec)
		if !fault.IsUsage(err) || !strings.Contains(err.Error()+"\n"+fault.HintOf(err), c.want) {
			t.Errorf("%q: got %v (%s), want a usage error with %q", c.spec, err, fault.HintOf(err), c.want)
		}
	}
	if got := described(&l); !reflect.DeepEqual(got, [3][]string{}) {
		t.Errorf("bad rules left %q in the list", got)
	}
}

func TestDescribeIsCanonical(t *testing.T) {
	specs := strings.Fields(`B.example.:80 b.example:443 b.example:22 *.A.example @PyPI pypi.org:443 c.example:443
		[::ffff:10.0.0.0/104]:5432 2001:DB8::1 [fd00::/8]:* !x.example !x.example:* !y.example:25 Z.example=[::1]`)
	want := [3][]string{
		{
			"*.a.example", "10.0.0.0/8:5432", "2001:db8::1", "[fd00::/8]:*", "b.example", "b.example:22",
			"c.example:443", "files.pythonhosted.org", "pypi.org",
		},
		{"x.example", "y.example:25"},
		{"z.example=::1"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		random.Shuffle(len(specs), reflect.Swapper(specs))
		if got := described(listOf(t, strings.Join(specs, " "))); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q\n got %q\nwant %q", specs, got, want)
		}
	}
}

func TestLaterPinWins(t *testing.T) {
	l := listOf(t, "a.example=10.0.0.1 A.example.=10.0.0.2")
	if addr, ok := l.Pinned(target(t, "a.example:80").Host); !ok || addr.String() != "10.0.0.2" {
		t.Errorf("pinned to %v, %v", addr, ok)
	}
}

func TestPresetsHoldOnlyNames(t *testing.T) {
	for _, name := range Presets() {
		l := listOf(t, name)
		if len(l.allow) == 0 || slices.ContainsFunc(l.allow, func(r rule) bool { return r.all || r.block.IsValid() }) {
			t.Errorf("%s is %v", name, l.allow)
		}
	}
}

// What Describe prints reads back as the same list.
func FuzzRule(f *testing.F) {
	for _, s := range []string{"*.a.b:1", "*", "[fd00::/8]:*", "10.0.0.0/8", "@go", "a=::1", "http://a/b", " a.b\r\n", "get,PUT *.a.b:1/x/**", "* [::1]/%41", "GET 10.0.0.1:80/8", "GET @go"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		var first, second List
		for _, err := range []error{first.Allow(spec), first.Deny(spec), first.Pin(spec)} {
			if err != nil && !fault.IsUsage(err) {
				t.Fatalf("not a usage error: %v", err)
			}
		}
		want := described(&first)
		for i, add := range []func(string) error{second.Allow, second.Deny, second.Pin} {
			for _, s := range want[i] {
				if err := add(s); err != nil {
					t.Fatal(err)
				}
			}
		}
		if got := described(&second); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q read back as %q", want, got)
		}
	})
}
