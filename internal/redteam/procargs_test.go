package redteam

import (
	"bytes"
	"testing"
)

const procargs = "\x02\x00\x00\x00/bin/x\x00\x00\x00x\x00arg\x00A=1\x00"

func TestProcargsSplitAtTheCount(t *testing.T) {
	if args, env := splitProcargs([]byte(procargs)); string(args) != "x\x00arg\x00" || string(env) != "A=1\x00" {
		t.Errorf("got %q and %q", args, env)
	}
}

func FuzzProcargs(f *testing.F) {
	f.Add([]byte(procargs))
	f.Add([]byte("\xff\xff\xff\xffx\x00y"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if args, env := splitProcargs(data); !bytes.HasSuffix(data, append(bytes.Clone(args), env...)) {
			t.Errorf("%q and %q are not the end of %q", args, env, data)
		}
	})
}
