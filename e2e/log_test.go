//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// logDir returns the folder of the default box's log.
func (w *world) logDir() string {
	w.t.Helper()
	logs, err := filepath.Glob(w.state + "/boxes/*/default/log.jsonl")
	if err != nil || len(logs) != 1 {
		w.t.Fatalf("logs: %q, %v", logs, err)
	}
	return filepath.Dir(logs[0])
}

// loggedTypes returns the type of each record that `cordon log --json` prints.
func (w *world) loggedTypes() (types []string) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon("log", "--json").ok().stdout) {
		var record struct{ Type string }
		must(w.t, json.Unmarshal([]byte(line), &record))
		types = append(types, record.Type)
	}
	return types
}

func TestLogTellsWhatHappened(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.cordon("log").ok().prints("").says("no log yet")
		w.cordon("verify").exits(1).shows("there is no log")
		w.gitInit()
		head := w.host("git rev-parse HEAD").ok().stdout[:12]
		w.cordon("run", "--", "sh", "-c", "echo 1 > a; exit 3", "\x1b[2J\u202e\xff").exits(3)
		w.cordon("run", "--rm", "true").ok()

		w.cordon("log").ok().omits("\x1b", "\u202e", "\xff").
			shows(`sh -c 'echo 1 > a; exit 3' $'\033[2J\342\200\256\377'`, "git "+head, "seccomp", "status 3", "1 change pending", "throwaway")
		w.cordon("log", "--json").ok().prints(w.read(w.logDir()+"/log.jsonl")).omits("\x1b", "\u202e")
		if got := w.loggedTypes(); !slices.Equal(got, []string{"log", "start", "exit", "start", "exit"}) {
			t.Errorf("records: %q", got)
		}
		w.cordon("verify").ok().shows("ok: 5 records")
		w.cordon("log", "-b", "other").exits(2).says("no box called other")
	})
}

func TestVerifyNamesTheFirstBadRecord(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true", "-b", "other").ok()
	w.box("exit 1").exits(1)
	w.box("true").ok()
	dir := w.logDir()
	w.host("mkdir ~/good; cp " + dir + "/log.jsonl " + dir + "/seal ~/good").ok()
	for tamper, record := range map[string]int{
		`sed -i '3s/"code":1/"code":0/' log.jsonl`: 3,
		`sed -i '5s/"code":0/"code":1/' log.jsonl`: 5,
		"sed -i 2d log.jsonl":                      2,
		"sed -i '3{h;d};4G' log.jsonl":             3,
		"sed -i '4,$d' log.jsonl":                  4,
		"tail -n 1 ~/good/log.jsonl >> log.jsonl":  6,
		"rm seal":               1,
		"cp ../other/seal seal": 1,
	} {
		w.host("cd " + dir + "; cp ~/good/* .").ok()
		w.cordon("verify").ok()
		w.host("cd " + dir + "; " + tamper).ok()
		for range 2 { // whether or not the next run is refused, it mends nothing
			var report struct {
				OK      bool
				Problem struct{ Record int }
			}
			w.cordon("verify", "--json").exits(1).decode(&report)
			if report.OK || report.Problem.Record != record {
				t.Errorf("%s: %+v, want record %d", tamper, report, record)
			}
			w.box("true")
		}
	}
}

func TestDamagedLogStopsARunUntilItIsSetAside(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true").ok()
	must(t, os.Remove(w.logDir()+"/seal"))
	w.box("echo ran").exits(125).prints("").says("the seal is missing", "cordon rm")
	w.cordon("verify").exits(1).prints("FAILED at record 1: the seal is missing\n")
	w.cordon("rm", "default").ok()
	w.box("echo ran").ok().prints("ran\n")
	w.cordon("verify").ok()
	w.host("cordon log " + w.state + "/removed/*").ok().shows("status 0")
}

func TestLogOfAKilledSupervisor(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	run := w.start("echo ready; read x")
	w.cordon("verify").ok().shows("not sealed yet: 2 records")
	w.box("true", "--rm").ok()
	run.finish().ok()
	w.cordon("verify").ok().shows("ok: 5 records").omits("unattested")

	run = w.start("echo ready; read x")
	must(t, run.cmd.Process.Kill())
	run.wait()
	w.cordon("verify").exits(1).shows("record 6: no seal covers it")
	w.box("true").ok()
	w.cordon("verify").ok().shows("unattested: 1 record", "(record 6)")
	w.cordon("log").ok().shows("a writer died; unattested: record 6")
}

func TestEvidenceAwayFromItsBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true").ok()
	w.host("mkdir ~/copy; cd " + w.logDir() + "; cp log.jsonl seal ~/copy").ok()
	w.dir = w.home + "/copy"
	w.cordon("verify", ".").ok()
	w.cordon("verify", "seal").exits(2).says("not a folder")
	w.host("XDG_STATE_HOME=~/stranger cordon verify .").exits(1).shows("not trusted")

	testenv.Program(t, "ssh-keygen")
	// ssh-keygen wants its user in /etc/passwd, which the world's is not.
	w.uid = os.Geteuid()
	w.host(`echo "cordon $(cat ` + w.state + `/seal_key.pub)" > signers
		tail -n 1 seal | ssh-keygen -Y verify -f signers -I cordon -n cordon-seal -s seal`).ok().shows("Good")
}
