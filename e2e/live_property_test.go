//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"path"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change/changetest"
)

// version is a file with two lines that can change, far enough apart to merge.
// The zero value is a missing file.
type version [2]int

func (v version) exists() bool { return v != version{} }

func (v version) text() string { return fmt.Sprintf(`%d\n-\n-\n-\n%d\n`, v[0], v[1]) }

// sides is the model of one path.
type sides struct{ base, box, host version }

// follow is what a refresh does: the box takes each of the host's changes that
// merges with its own.
func (s sides) follow() sides {
	merged := s.box
	switch {
	case s.box == s.base || s.box == s.host:
		merged = s.host
	case !s.base.exists() || !s.box.exists() || !s.host.exists():
		return s
	default:
		for i := range merged {
			if s.box[i] == s.base[i] {
				merged[i] = s.host[i]
			} else if s.host[i] != s.base[i] && s.host[i] != s.box[i] {
				return s
			}
		}
	}
	return sides{s.host, merged, s.host}
}

type liveModel struct {
	w      *world
	agent  resident
	files  map[string]sides
	undone map[string]sides // before the last step, if that can be undone
	edits  int
}

var livePaths = []string{"a", "b", "d/a", "d/b", "n/a", "n/m/a"}

// edit draws a change to a file, and returns the line of shell that makes it.
func (m *liveModel) edit(t *rapid.T, name string, v *version) string {
	file, how := m.w.path(name), rapid.SampledFrom([]string{"in place", "by rename", "in place", "by rename", "delete"}).Draw(t, "how")
	if m.edits++; !v.exists() {
		*v = version{m.edits, m.edits}
	} else if how == "delete" {
		*v = version{}
		return "rm " + file
	}
	v[rapid.IntRange(0, 1).Draw(t, "line")] = m.edits
	if how == "in place" {
		return fmt.Sprintf("mkdir -p %s; printf '%s' > %s", path.Dir(file), v.text(), file)
	}
	return fmt.Sprintf("mkdir -p %s; printf '%s' > %[3]s~; mv %[3]s~ %[3]s", path.Dir(file), v.text(), file)
}

func (m *liveModel) step(t *rapid.T) {
	name := rapid.SampledFrom(livePaths).Draw(t, "path")
	s, undone := m.files[name], m.undone
	m.undone = nil
	switch rapid.SampledFrom([]string{"box", "host", "apply", "box", "host", "use", "discard", "undo"}).Draw(t, "step") {
	case "host":
		m.w.host(m.edit(t, name, &s.host)).ok()
		m.files[name] = s
	case "box":
		m.agent.prints(m.edit(t, name, &s.box), "")
		m.files[name] = s
	case "use":
		if s.box.exists() {
			m.agent.prints(fmt.Sprintf("cd %s; exec 3<%s", path.Dir(m.w.path(name)), m.w.path(name)), "")
		}
	case "apply":
		m.apply()
	case "discard":
		if s.box != s.base {
			m.agent.prints("exec 3<&-", "")
			m.w.cordon("discard", name).ok()
			m.files[name] = sides{s.host, s.host, s.host}
		}
	case "undo":
		if undone != nil {
			m.agent.prints("cd /; exec 3<&-", "")
			m.w.cordon("undo").ok()
			m.files = undone
		}
	}
}

func (m *liveModel) apply() {
	next := maps.Clone(m.files)
	for name, s := range m.files {
		if s.host != s.base {
			m.w.cordon("apply").exits(1).says("conflict in " + name)
			return
		}
		next[name] = sides{s.box, s.box, s.box}
	}
	if m.w.cordon("apply").ok(); !maps.Equal(next, m.files) {
		m.files, m.undone = next, m.files
	}
}

// check compares both trees, and what is said to be pending, with the model.
func (m *liveModel) check(t *rapid.T, inBox func(line string) string) {
	var status struct {
		Changes []struct{ Path, Type, Conflict string }
	}
	m.w.cordon("status", "--json").ok().decode(&status)
	got, want := map[string]bool{}, map[string]bool{}
	for _, c := range status.Changes {
		if c.Type == "file" || c.Conflict != "" {
			got[c.Path] = c.Conflict != ""
		}
	}
	var box, host string
	spell := func(name string, v version) string {
		if !v.exists() {
			return ""
		}
		return fmt.Sprintf("./%s:%d\n./%[1]s:%[3]d\n", name, v[0], v[1])
	}
	for _, name := range livePaths {
		s := m.files[name].follow()
		if m.files[name] = s; s.box != s.base {
			want[name] = s.host != s.base
		}
		box, host = box+spell(name, s.box), host+spell(name, s.host)
	}
	look := "(cd " + m.w.project + "; find . ! -type d | sort | xargs -r grep -H '[0-9]')"
	if !maps.Equal(got, want) {
		t.Fatalf("pending, with whether in conflict: got %v, want %v\n%v", got, want, status)
	}
	if seen := inBox(look); seen != box {
		t.Fatalf("the box has\n%swant\n%s", seen, box)
	}
	if seen := m.w.host(look).stdout; seen != host {
		t.Fatalf("the host has\n%swant\n%s", seen, host)
	}
}

func TestPropertyALiveBoxKeepsBothSidesWork(t *testing.T) {
	outer := t
	changetest.Check(outer, 4, func(t *rapid.T) {
		w, first := asUser(outer), version{1, 1}
		m := liveModel{w: w, edits: 1, files: map[string]sides{"a": {first, first, first}, "d/a": {first, first, first}}}
		w.host(fmt.Sprintf("mkdir d; printf '%s' | tee a > d/a", first.text())).ok()
		m.agent = w.resident()
		defer m.agent.leave()
		for range 25 {
			m.step(t)
			m.check(t, m.agent.do)
		}
		m.agent.leave().ok()
		m.check(t, func(line string) string { return w.box(line).ok().stdout })
	})
}

// This one has links, modes, renamed directories and changes of type.
func TestPropertyALiveApplyEqualsADirectRun(t *testing.T) {
	outer := t
	changetest.Check(outer, 4, func(t *rapid.T) {
		w, plain := asUser(outer), asUser(outer)
		setup := "set +e\n" + changetest.Setup(t)
		w.host(setup).ok()
		plain.host(setup).ok()
		agent := w.resident()
		defer agent.leave()
		for range 3 {
			// An apply makes each name of a hard-linked file a file of its own.
			script, before := "set +e; ln() { [ $1 = -T ] || command ln \"$@\"; }\n"+changetest.Script(t, false), w.tree()
			plain.host(script).ok()
			if rapid.Bool().Draw(t, "on the host") {
				w.cordon("apply").ok()
				w.host(script).ok()
				continue
			}
			w.box(script).ok()
			if command := rapid.SampledFrom([]string{"apply", "discard"}).Draw(t, "undone"); w.pendingChanges() != "" {
				w.cordon(command).ok()
				w.expectPending("")
				w.cordon("undo").ok()
				changetest.Expect(t, "after undoing "+command, w.project, before)
			}
			w.cordon("apply").ok()
			changetest.Expect(t, "after apply", w.project, plain.tree())
		}
		const look = `find . -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort`
		w.box(look).prints(plain.host(look).stdout)
		agent.leave().ok()
		w.expectPending("")
	})
}
