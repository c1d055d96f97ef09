package container

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

func init() { testenv.Seed(200) }

func TestNoPathAddsAnOptionToAMount(t *testing.T) {
	path := rapid.StringMatching(`/([a-c ,:"'=\\]|readonly|source=){0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		m := mount{source: path.Draw(t, "source"), target: path.Draw(t, "target")}
		fields, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(m.argument(true), "--mount="))).Read()
		if want := []string{"type=bind", "source=" + m.source, "target=" + m.target, "readonly"}; err != nil || !slices.Equal(fields, want) {
			t.Fatalf("%q, %v", fields, err)
		}
	})
}

func TestALinkThatABoxLeftIsNeverASource(t *testing.T) {
	shown, outside := t.TempDir(), t.TempDir()
	s, err := newStage(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.remove() //nolint:errcheck // its directory is the test's
	for _, err := range []error{
		os.Mkdir(filepath.Join(outside, "dir"), 0o700), os.Mkdir(filepath.Join(shown, "dir"), 0o700), os.Symlink(outside, filepath.Join(shown, "link")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	l := layout{stage: s}
	for _, m := range []wire.Mount{
		{Kind: wire.Bind, Target: "/p", Source: shown, Writable: true},
		{Kind: wire.Pin, Target: "/p/link"}, {Kind: wire.Frozen, Target: "/p/link/dir"}, {Kind: wire.Frozen, Target: "/p/dir"},
	} {
		if err := l.add(m); err != nil {
			t.Fatal(err)
		}
	}
	if len(l.mounts) != 2 || l.mounts[1].source != shown+"/dir" || l.mounts[1].writable {
		t.Errorf("%+v", l.mounts)
	}
	for _, m := range []wire.Mount{{Kind: wire.Bind, Target: "/p/link/dir", Source: outside}, {Kind: wire.Bind, Target: "/q", Source: shown + "/link"}, {Kind: wire.Text, Target: "/a\nb"}} {
		if l.add(m) == nil {
			t.Errorf("accepted %+v", m)
		}
	}
}

func TestMountsThatDifferAreRefused(t *testing.T) {
	asked := []mount{{target: "/p", source: "/copy", inode: 7}}
	table := func(points ...string) (text string) {
		for _, point := range points {
			text += "1 1 0:1 / " + point + " - x x x\n"
		}
		return text
	}
	for _, c := range []struct {
		table string
		inode uint64
		want  string
	}{
		{table("/ ro", "/p ro", "/p/sub ro", "/proc rw"), 7, ""},
		{table("/ ro", "/p ro"), 8, "not what cordon mounted"},
		{table("/ ro", "/p rw"), 7, "not what cordon mounted"},
		{table("/ ro"), 7, "not what cordon mounted"},
		{table("/ rw", "/p ro"), 7, "root is writable"},
		{table("/ ro", "/p ro", "/p/sub rw"), 7, "leaves it writable"},
		{table("/ ro", "/p ro", "/run/docker.sock ro"), 7, "did not ask for"},
		{table("/ ro", "/p ro", "/dev rw", "/dev/pts rw", "/dev/null rw"), 7, ""},
		{table("/ ro", "/p ro", "/dev rw", "/dev/shm/docker.sock ro"), 7, "did not ask for"},
	} {
		err := checkMounts(asked, []place{{Real: "/p", Inode: c.inode}}, c.table, true)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v; want %q", c.table, err, c.want)
		}
	}
}

func FuzzReceive(f *testing.F) {
	var frame bytes.Buffer
	_ = send(&frame, report{Env: []string{"A=b"}, Places: []place{{Real: "/p"}}})
	f.Add(frame.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var r report
		stream := bytes.NewBuffer(append(slices.Clone(data), "next"...))
		if receive(bytes.NewReader(data), &r) == nil && (receive(stream, &r) != nil || !strings.HasSuffix(stream.String(), "next")) {
			t.Fatal("read past its frame")
		}
	})
}

func TestAStoppedDockerIsRecognisedInEitherWording(t *testing.T) {
	for _, said := range []string{
		"Cannot connect to the Docker daemon at unix:///s. Is the docker daemon running?",
		"failed to connect to the docker API at unix:///s; check if the path is correct and if the daemon is running: dial unix /s: connect: no such file or directory",
	} {
		if hint := fault.HintOf(engine{kind: policy.Docker}.explain(said, "image")); !strings.Contains(hint, "start docker") {
			t.Errorf("%q has the hint %q", said, hint)
		}
	}
}
