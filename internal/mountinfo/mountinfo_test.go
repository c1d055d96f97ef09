package mountinfo

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `32 2 254:0 / / rw - ext4 /dev/vda rw
40 32 0:36 /a\134b /my\040project/data rw shared:5 master:1 - tmpfs  rw,size=4k
not a mount
`

func TestParse(t *testing.T) {
	table := Parse(sample)
	want := Table{{"/", "/", "ext4", []string{"rw"}}, {`/a\b`, "/my project/data", "tmpfs", []string{"rw", "size=4k"}}}
	if !reflect.DeepEqual(table, want) {
		t.Fatalf("%q", table)
	}
	for dir, want := range map[string]string{"/my project": "/my project/data", "/my project/data": "", "/my": ""} {
		if got := table.Beneath(dir); got != want {
			t.Errorf("beneath %s: %q", dir, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data string) {
		if mounts, lines := len(Parse(data)), strings.Count(data, "\n")+1; mounts > lines {
			t.Fatalf("%d mounts in %d lines", mounts, lines)
		}
	})
}
