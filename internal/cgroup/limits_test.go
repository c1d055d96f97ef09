package cgroup

import (
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/mountinfo"
)

func TestLimitsAreReadInBothVersions(t *testing.T) {
	const all = "cpu memory pids"
	for _, c := range []struct {
		kind, membership string
		files            map[string]string
		want             Limits
	}{
		{"cgroup2", "0::/", map[string]string{"cgroup.controllers": all, "memory.max": "4096", "cpu.max": "150000 100000", "pids.max": "7"}, Limits{4096, 1.5, 7}},
		{"cgroup2", "0::/", map[string]string{"cgroup.controllers": all, "memory.max": "max", "cpu.max": "max 100000", "pids.max": "max"}, Limits{}},
		{"cgroup", "1:cpu,memory,pids:/", map[string]string{"memory.limit_in_bytes": "4096", "cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000", "pids.max": "7"}, Limits{4096, 0.5, 7}},
		{"cgroup", "1:cpu,memory,pids:/", map[string]string{"memory.limit_in_bytes": "9223372036854771712", "cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, Limits{}},
	} {
		dir := t.TempDir()
		for name, content := range c.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		mounts := mountinfo.Table{{Root: "/", Point: dir, Type: c.kind, Options: []string{"cpu", "memory", "pids"}}}
		if got := Of(c.membership, mounts).InForce(); got != c.want {
			t.Errorf("%v: %+v", c.files, got)
		}
	}
}
