package cgroup

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/mountinfo"
)

func TestFindTheCallersCgroup(t *testing.T) {
	unified := t.TempDir()
	if err := os.MkdirAll(unified+"/app.scope", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(unified+"/app.scope/cgroup.controllers", []byte("cpuset memory\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	mounts := mountinfo.Table{
		{Root: "/docker/abc", Point: "/cg/cpu", Type: "cgroup", Options: []string{"rw", "cpu", "cpuacct"}},
		{Root: "/", Point: unified, Type: "cgroup2"},
	}
	for _, c := range []struct {
		controller, membership string
		want                   place
		found                  bool
	}{
		{"cpu", "3:cpuset:/x\n2:cpu,cpuacct:/docker/abc/job\n0::/app.scope", place{"/cg/cpu/job", false}, true},
		{"cpu", "2:cpu,cpuacct:/elsewhere", place{}, false},
		{"memory", "2:cpu,cpuacct:/\n0::/app.scope", place{unified + "/app.scope", true}, true},
		{"cpu", "0::/app.scope", place{}, false},
		{"memory", "0::/../app.scope", place{}, false},
	} {
		if got, found := find(c.controller, c.membership, mounts); found != c.found || found && got != c.want {
			t.Errorf("%+v: %+v, %v", c, got, found)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("1:pids:/a/b\n0::/")
	mounts := mountinfo.Table{{Root: "/a", Point: "/cg", Type: "cgroup", Options: []string{"pids"}}}
	f.Fuzz(func(t *testing.T, membership string) {
		if at, found := find("pids", membership, mounts); found && !strings.HasPrefix(at.dir+"/", "/cg/") {
			t.Fatalf("%q is outside the hierarchy", at.dir)
		}
	})
}

func TestOneControllerOnVersion2IsEnoughToDelegate(t *testing.T) {
	for membership, want := range map[string]bool{
		"3:pids:/\n2:cpu,cpuacct:/a\n1:memory:/a\n0::/\n": true,
		"3:pids:/\n2:cpuset:/cpu\n1:memory:/a\n0::/\n":    false,
		"0::/memory,cpu,pids\n":                           false,
		"":                                                false,
	} {
		if got := onVersion1(membership); got != want {
			t.Errorf("%q: %t", membership, got)
		}
	}
}
