//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// soakLedger is what the soak's runs have said that they did to the project.
type soakLedger struct {
	w        *world
	edits    int
	finished []*soakEdit     // those that said "done"
	returned map[string]bool // the scripts of the runs that returned 0
	files    []string        // made by finished edits, and not yet chosen for removal
	doomed   map[string]bool // chosen for removal
	renaming bool            // a run of this round renames the tree
	onHost   int             // what the host last wrote to its own file
}

// soakEdit is one run's work. Each appends its number to a list, and some do more.
type soakEdit struct {
	number, list, script string
	makes, removes       string
}

const (
	soakLists = 8
	treeFiles = 6
)

func newSoakLedger(w *world) *soakLedger {
	for i := range soakLists {
		w.write(fmt.Sprint("lists/", i), "")
	}
	for i := range treeFiles {
		w.write(fmt.Sprintf("tree-0/%d/file", i), "kept\n")
	}
	w.write("files/keep", "")
	w.write("host", "0\n")
	return &soakLedger{w: w, returned: map[string]bool{}, doomed: map[string]bool{}}
}

// editOnHost begins a round. It saves by rename, which an overlay does not notice.
func (l *soakLedger) editOnHost(random *rand.Rand) {
	if l.renaming = false; random.IntN(10) == 0 {
		l.onHost++
		l.w.write(l.w.home+"/draft", fmt.Sprintln(l.onHost))
		must(l.w.t, os.Rename(l.w.home+"/draft", l.w.path("host")))
	}
}

func (l *soakLedger) nextEdit(random *rand.Rand) *soakEdit {
	l.edits++
	e := &soakEdit{number: strconv.Itoa(l.edits), list: fmt.Sprint("lists/", random.IntN(soakLists))}
	more := ":"
	switch dice := random.IntN(10); {
	case dice < 2 && len(l.files) > 10:
		e.removes, l.files = l.files[0], l.files[1:]
		l.doomed[e.removes] = true
		more = "rm " + e.removes
	case dice < 2:
		e.makes = "files/" + e.number
		more = "echo " + e.number + " > " + e.makes
	case dice == 2 && !l.renaming:
		l.renaming, more = true, "mv tree-* tree-"+e.number
	case dice == 3:
		more = "{ sleep 0.02 & }"
	}
	e.script = fmt.Sprintf("read h < host; test $h = %d; echo %s >> %s; %s; echo done", l.onHost, e.number, e.list, more)
	return e
}

// note takes an edit for finished once it has said so, whatever became of its cordon.
func (l *soakLedger) note(e *soakEdit, r result) {
	if r.code == 0 {
		r.prints("done\n")
		l.returned[e.script] = true
	}
	if r.stdout != "done\n" {
		return
	}
	if l.finished = append(l.finished, e); e.makes != "" {
		l.files = append(l.files, e.makes)
	}
}

func (l *soakLedger) finishedSoFar() int { return len(l.finished) }

// expectApplied wants the project to hold the first n finished edits, once each.
func (l *soakLedger) expectApplied(n int) {
	w := l.w
	w.t.Helper()
	listed := map[[2]string]int{}
	for i := range soakLists {
		list := fmt.Sprint("lists/", i)
		for number := range strings.FieldsSeq(w.read(list)) {
			listed[[2]string{list, number}]++
		}
	}
	for _, e := range l.finished[:n] {
		switch times := listed[[2]string{e.list, e.number}]; {
		case times != 1:
			w.t.Fatalf("%s has %s %d times", e.list, e.number, times)
		case e.removes != "" && w.exists(e.removes):
			w.t.Fatalf("%s is back", e.removes)
		case e.makes != "" && !l.doomed[e.makes] && w.read(e.makes) != e.number+"\n":
			w.t.Fatalf("%s holds %q", e.makes, w.read(e.makes))
		}
	}
}

// expectExactly is for a project to which an idle box has been applied.
func (l *soakLedger) expectExactly() {
	w := l.w
	w.t.Helper()
	l.expectApplied(len(l.finished))
	top, _ := filepath.Glob(w.path("*"))
	kept, _ := filepath.Glob(w.path("tree-*/*/file"))
	kept = slices.DeleteFunc(kept, func(path string) bool { return w.read(path) != "kept\n" })
	if len(top) != len([]string{".git", "files", "host", "lists", "tree"}) || len(kept) != treeFiles || w.read("host") != fmt.Sprintln(l.onHost) {
		w.t.Fatalf("the project holds %q, and its tree %q", top, kept)
	}
}

// expectLogged wants a start and an exit for each run that returned 0.
func (l *soakLedger) expectLogged() {
	w := l.w
	scripts := map[string]string{}
	for line := range strings.Lines(w.read(w.logDir() + "/log.jsonl")) {
		var record struct {
			Type, Run string
			Argv      []string
		}
		must(w.t, json.Unmarshal([]byte(line), &record))
		switch argv := record.Argv; record.Type {
		case "start":
			scripts[record.Run] = argv[len(argv)-1]
		case "exit":
			delete(l.returned, scripts[record.Run])
		}
	}
	if len(l.returned) > 0 {
		w.t.Errorf("the log lacks the start or the exit of %v", l.returned)
	}
}
