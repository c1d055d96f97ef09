package lastrun

import (
	"reflect"
	"testing"
)

func TestVersion1OpensAndHoldsNoValue(t *testing.T) {
	want := Of("/src/app", []string{"--allow", "@npm", "--env", "A=key", "--env", "CI", "--env=B=", "--"}, []string{"npm", "caf\xe9", ""})
	if got, err := Load("testdata/v1"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, bad := range []string{"", "cordon-last 2\x00d/\x00", header + "d/\x00ano end", header + "x\x00"} {
		if got, err := decode([]byte(bad)); err == nil {
			t.Errorf("%q reads as %q", bad, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Run{Dir: "/", Flags: []string{"-q"}, Argv: []string{"true"}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decode(data); err == nil {
			if again, err := decode(r.encode()); err != nil || !reflect.DeepEqual(again, r) {
				t.Errorf("%q came back as %q, %v", r, again, err)
			}
		}
	})
}
