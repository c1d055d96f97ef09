//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"
)

type backendRow struct {
	Name, Detail, Fix, Proved string
	Available                 bool
	InUse                     bool `json:"in_use"`
	Proof                     *struct{ Held, Breached int }
	Lost                      []string
}

func backendRows(t *testing.T, r result) map[string]backendRow {
	t.Helper()
	var report struct{ Backends []backendRow }
	r.decode(&report)
	rows := map[string]backendRow{}
	for _, row := range report.Backends {
		rows[row.Name] = row
	}
	return rows
}

func TestDoctorListsEachBackendAndWhatWasProvedOfIt(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	rows := backendRows(t, w.cordon("doctor", "--json", "--backend", "landlock").ok())
	for _, name := range []string{"native", "container", "vm", "landlock", "seatbelt", "host"} {
		if row := rows[name]; row.Detail == "" || row.Proof != nil || row.InUse != (name == "landlock") {
			t.Errorf("%s: %+v", name, row)
		}
	}
	if row := rows["seatbelt"]; row.Available || !strings.Contains(row.Detail, "macOS") {
		t.Errorf("seatbelt: %+v", row)
	}
	if row := rows["landlock"]; !row.Available || !slices.ContainsFunc(row.Lost, func(s string) bool { return strings.Contains(s, "real paths") }) {
		t.Errorf("landlock: %+v", row)
	}

	w.cordon("redteam", "--backend", "landlock").ok()
	w.ownConfig("run.risk = 'high'")
	rows = backendRows(t, w.cordon("doctor", "--json").exits(1))
	if row := rows["landlock"]; row.Proof == nil || row.Proof.Held == 0 || row.Available || !strings.Contains(row.Fix, "--backend vm") {
		t.Errorf("landlock, proved and too weak: %+v", row)
	}
	w.cordon("doctor").exits(1).shows("a kernel of its own", "Backends:", "proved:", " held", "lost:")
}

func TestDoctorClaimsNoWallsForTheHostBackend(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("doctor", "--backend", "host").exits(1).shows("backend     failed ")
	w.ownConfig("host.enabled = true")
	w.cordon("doctor", "--backend", "host").ok().shows("backend     reduced  the host backend has no walls")
}

func TestDoctorSaysThatGitIsTooOld(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("doctor").ok().omits("2.31")
	w.write(w.home+"/old/git", "#!/bin/sh\necho \"unknown option: $1\" >&2; exit 129\n")
	w.host("chmod +x ~/old/git; PATH=~/old:$PATH cordon doctor").ok().shows("older than 2.31", "commits cannot be brought out")
}
