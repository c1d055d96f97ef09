package carry

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// forged is a tree that need not be on any disk.
type forged struct{ *offer }

func (f forged) file(name, content string) entry {
	h := sum([]byte(content))
	f.files[h] = source{data: []byte(content)}
	return entry{name: name, kind: fsx.File, mode: 0o644, size: int64(len(content)), hash: h}
}

func (f forged) dir(name string, entries ...entry) entry { return folder(name, 0o755, f.add(entries)) }

func badTrees() map[string]func(forged) []entry {
	changed := func(edit func(*entry)) func(forged) []entry {
		return func(f forged) []entry {
			e := f.file("x", "text")
			edit(&e)
			return []entry{f.file("good", "fine"), e}
		}
	}
	return map[string]func(forged) []entry{
		"a way up":       func(f forged) []entry { return []entry{f.dir("..", f.file("out", "x"))} },
		"a slash":        changed(func(e *entry) { e.name = "x/../../out" }),
		"a long name":    changed(func(e *entry) { e.name = strings.Repeat("x", 256) }),
		"set-user-id":    changed(func(e *entry) { e.mode = 0o4755 }),
		"a device":       changed(func(e *entry) { e.kind = fsx.Special }),
		"a whiteout":     changed(func(e *entry) { e.kind = fsx.Whiteout }),
		"more than said": changed(func(e *entry) { e.size = 2 }),
		"less than said": changed(func(e *entry) { e.size = 200 }),
		"too much":       changed(func(e *entry) { e.size = 2 << 30 }),
		"one name twice": func(f forged) []entry {
			return []entry{{name: "x", kind: fsx.Link, target: ".."}, f.dir("x", f.file("out", "x"))}
		},
		"one content, two sizes": func(f forged) []entry {
			other := f.file("y", "text")
			other.size = 3
			return []entry{f.file("x", "text"), other}
		},
		"another content": func(f forged) []entry {
			e := f.file("x", "text")
			f.files[e.hash] = source{data: []byte("else")}
			return []entry{e}
		},
		"too deep": func(f forged) []entry {
			e := f.file("x", "text")
			for range maxDepth + 1 {
				e = f.dir("d", e)
			}
			return []entry{e}
		},
		"a few nodes for a vast tree": func(f forged) []entry {
			long := strings.Repeat("x", 100)
			level := []entry{f.file("x", "text")}
			for range 35 {
				level = []entry{f.dir(long+"a", level...), f.dir(long+"b", level...)}
			}
			return level
		},
	}
}

// fetchForged has the far side claim a tree.
func (r *rig) fetchForged(f forged, root hash) error {
	_, err := r.overTo(uncut, func(s *session) {
		if _, err := s.talk.receive(0); err == nil && s.talk.send(message{Roots: []hash{root}}) == nil {
			s.offer, s.given = f.offer, map[want]bool{}
			_ = s.serve()
		}
	}, func(l *Line) error { return r.account.Fetch(l, r.cargo.Layers, 1<<30) })
	return err
}

func (r *rig) pushForged(f forged, root hash) error {
	_, err := r.over(uncut, func(l *Line) error {
		must(r, l.open(opening{ID: newID()}))
		return l.offer(f.offer, push{Project: "0123456789abcdef", Roots: []hash{root}}, "")
	})
	return err
}

func TestNeitherSideTakesABadTree(t *testing.T) {
	trees := badTrees()
	trees["control"] = func(f forged) []entry { return []entry{f.dir("d", f.file("x", "text"))} }
	for name, build := range trees {
		t.Run(name, func(t *testing.T) {
			r, f := newRig(t, true), forged{newOffer(newNodes(nil))}
			r.store.quota = 1 << 30
			write(t, r.project(), "mine", "1")
			r.push()
			root, before := f.add(build(f)), r.pending()
			err := r.fetchForged(f, root)
			if name == "control" {
				if must(t, errors.Join(err, r.pushForged(f, root))); r.pending().names() != "d d/x" {
					t.Fatal(r.pending())
				}
				return
			}
			if err == nil || !r.account.Unfetched || r.account.Staged() {
				t.Fatalf("fetched: %v", err)
			}
			if r.pending().is(t, before, "refused"); !strings.HasPrefix(name, "a few") && r.pushForged(f, root) == nil {
				t.Fatal("pushed")
			}
			for path := range list(t, r.dir) {
				if filepath.Base(path) == "out" {
					t.Fatal(path)
				}
			}
		})
	}
}

func TestNothingIsWrittenThroughALink(t *testing.T) {
	r, f := newRig(t, true), forged{newOffer(newNodes(nil))}
	write(t, r.dir, "outside/x", "mine")
	must(t, errors.Join(os.Symlink(r.dir+"/outside", r.project()+"/a"), os.Mkdir(r.dir+"/upper", 0o755), os.Symlink(r.dir+"/outside", r.dir+"/upper/b")))
	before := list(t, r.dir+"/outside")
	r.push()
	must(t, r.fetchForged(f, f.add([]entry{f.dir("a", f.file("x", "theirs")), f.dir("b", f.file("x", "theirs"))})))
	if list(t, r.dir+"/outside").is(t, before, "outside"); r.pending().names() != "a a/x b b/x" {
		t.Fatal(r.pending())
	}
}

func TestAFarSideGetsOnlyWhatIsOnOfferAndOnlyOnce(t *testing.T) {
	for _, c := range []struct {
		content string
		times   int
		want    string
	}{{"plain", 1, "plain"}, {"plain", 2, ""}, {"secret", 1, ""}} {
		r := newRig(t, true)
		write(t, r.project(), ".gitignore", "key\n", "key", "secret", "a", "plain")
		var got bytes.Buffer
		_, err := r.overTo(uncut, func(s *session) {
			_, _ = s.talk.receive(0)
			_ = s.talk.send(message{Birth: newID()})
			_, _ = s.talk.receive(0)
			wants := slices.Repeat([]want{{Hash: sum([]byte(c.content)), Size: int64(len(c.content))}}, c.times)
			_ = s.talk.pull(wants, func(_ want, from io.Reader) error { _, err := got.ReadFrom(from); return err })
			_ = s.talk.send(message{})
		}, r.pushing)
		if got.String() != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%v: got %q, %v", c, got.String(), err)
		}
	}
}

func TestNamesFromTheOtherSideAreNoPaths(t *testing.T) {
	r := newRig(t, true)
	before := list(t, r.dir)
	if _, err := r.over(uncut, func(l *Line) error { return l.open(opening{ID: "../../0123456789"}) }); err == nil {
		t.Error("opened")
	}
	list(t, r.dir).is(t, before, "the far side")
	for dir, fine := range map[string]bool{"/work/box": true, "work": false, "/a/../b": false, "/a\x1b[2J": false} {
		_, err := r.overTo(uncut, func(s *session) {
			_, _ = s.talk.receive(0)
			_ = s.talk.send(message{Birth: newID(), Dir: dir})
		}, func(l *Line) error { return r.account.Begin(l, policy.Kubernetes, false) })
		if (err == nil) != fine {
			t.Errorf("%q: %v", dir, err)
		}
	}
}

func FuzzNode(f *testing.F) {
	for _, build := range badTrees() {
		f.Add(encode(build(forged{newOffer(newNodes(nil))})))
	}
	f.Fuzz(func(t *testing.T, node []byte) {
		entries, err := decode(node)
		if err != nil {
			return
		}
		for _, e := range entries {
			if strings.Contains(e.name, "/") || strings.Trim(e.name, ".") == "" && len(e.name) < 3 || e.mode > 0o777 || e.size < 0 {
				t.Fatalf("%+v", e)
			}
		}
		if again, err := decode(encode(entries)); err != nil || !slices.Equal(again, entries) {
			t.Fatal(again, err)
		}
	})
}

// script is what a side would say.
func script(f *testing.F, messages []message, contents ...[]byte) []byte {
	var said bytes.Buffer
	talk := newTalk(nil)
	talk.out.Reset(&said)
	for _, m := range messages {
		must(f, talk.send(m))
	}
	for _, content := range contents {
		fmt.Fprintf(&said, "%c%s\x00", len(content), content)
	}
	return said.Bytes()
}

func say(t *talk, data []byte) {
	go io.Copy(io.Discard, t.conn) //nolint:errcheck // the link ends it
	_, _ = t.conn.Write(data)
	_ = t.conn.(interface{ CloseWrite() error }).CloseWrite()
}

func oneFile() []byte { return encode([]entry{forged{newOffer(nil)}.file("x", "text")}) }

func FuzzNearSide(f *testing.F) {
	f.Add(script(f, []message{{Roots: []hash{sum(oneFile())}}}, oneFile(), []byte("text")))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t, false)
		write(t, r.project(), "key", "mine", "a", "1")
		r.cargo.Layers[0].Hidden = []string{"key"}
		r.push()
		before, done := r.pending(), make(chan struct{})
		_, err := r.overTo(uncut, func(s *session) { say(s.talk, data); <-done }, func(l *Line) error {
			defer close(done)
			return r.account.Fetch(l, r.cargo.Layers, 1<<20)
		})
		if after := r.pending(); err != nil {
			after.is(t, before, "refused")
		} else if after["key"] != before["key"] {
			t.Fatal(after)
		}
	})
}

func FuzzFarSide(f *testing.F) {
	opened := message{Verb: verbOpen, Open: &opening{ID: "abcdefghijklmnop"}}
	f.Add(script(f, []message{opened, {Verb: verbPush, Push: &push{Project: "0123456789abcdef", Roots: []hash{sum(oneFile())}}}}, oneFile(), []byte("text")))
	f.Add(script(f, []message{opened, {Verb: verbLook}, {Verb: verbWant, Wants: []want{{}}}, {Verb: verbDrop}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, done := newRig(t, true), make(chan struct{})
		r.store.quota = 1 << 20
		_, _ = r.overTo(uncut, func(s *session) { _ = s.serve(); close(done) }, func(l *Line) error {
			say(l.talk, data)
			<-done
			return nil
		})
		for path := range list(t, r.dir) {
			if path != "project" && !strings.HasPrefix(path, "store") {
				t.Fatal(path)
			}
		}
	})
}
