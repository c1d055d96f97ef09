package carry

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/policy"
	"cordon/internal/replica"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noGuest is the walls of a far side on which the test itself is the box.
type noGuest struct{ overlay bool }

func (noGuest) flat() bool                                { return false }
func (n noGuest) overlays() bool                          { return n.overlay }
func (noGuest) live() bool                                { return false }
func (noGuest) mounted(int) (*fsx.Dir, error)             { return nil, errOutOfTurn }
func (noGuest) describe(*berth, message) (message, error) { return message{}, errOutOfTurn }
func (noGuest) attestation() []byte                       { return nil }

// rig is a project, a box and a far side.
type rig struct {
	testing.TB
	dir     string
	store   *Store
	account *Account
	cargo   Cargo
	overlay bool
	skipped []string
}

// scratch is in memory where it can be, since the package syncs what it writes.
func scratch(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "carry")
	if err == nil {
		top, openErr := fsx.Open(dir)
		must(t, openErr)
		defer top.Close()
		if err = top.MakeOpaque(); err != nil {
			must(t, os.Remove(dir))
		}
	}
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { must(t, fsx.RemoveAll(dir)) })
	return dir
}

func newRig(t testing.TB, overlay bool) *rig { return rigIn(t, scratch(t), overlay) }

func rigIn(t testing.TB, dir string, overlay bool) *rig {
	r := &rig{TB: t, dir: dir, overlay: overlay}
	var err error
	r.store, err = OpenStore(r.dir+"/store", 0)
	must(t, errors.Join(err, os.MkdirAll(r.dir+"/project", 0o755)))
	r.cargo = Cargo{Layers: []Layer{{Lower: r.dir + "/project", Upper: r.dir + "/upper"}}, Hashes: r.dir + "/hashes", Writable: true}
	r.restart()
	return r
}

// restart forgets all that is not on disk.
func (r *rig) restart() {
	var err error
	r.account, err = OpenAccount(r.dir + "/account")
	must(r, err)
	r.account.Skipped = func(path string, _ error) { r.skipped = append(r.skipped, path) }
}

func (r *rig) project() string { return r.cargo.Layers[0].Lower }

// cut ends a stream after so many bytes, both ways together.
type cut struct {
	net.Conn
	left atomic.Int64
}

func (c *cut) pass(n int) int {
	over := -c.left.Add(-int64(n))
	return n - int(min(max(over, 0), int64(n)))
}

func (c *cut) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p[:c.pass(len(p))])
	if n < len(p) {
		return n, errors.Join(io.ErrClosedPipe, c.Close())
	}
	return n, err
}

func (c *cut) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if passed := c.pass(n); passed < n {
		_ = c.Close()
		return passed, nil
	}
	return n, err
}

const uncut = 1 << 50

// over calls use with a line that is cut after some bytes, and returns how many
// it has carried.
func (r *rig) over(limit int64, use func(*Line) error) (int64, error) {
	return r.overTo(limit, func(s *session) { _ = s.serve() }, use)
}

func (r *rig) overTo(limit int64, serve func(*session), use func(*Line) error) (int64, error) {
	near, far := net.Pipe()
	stream, done := &cut{Conn: near}, make(chan error)
	stream.left.Store(limit)
	go func() {
		link := mux.New(far, mux.Far, greeting)
		s := &session{store: r.store, talk: newTalk(link.Fixed(transferChannel)), walls: noGuest{r.overlay}}
		serve(s)
		link.Drain()
		link.Fail(mux.ErrEnded)
		done <- s.close()
	}()
	line := NewLine(stream, "there")
	err := use(line)
	line.Close()
	must(r, <-done)
	return limit - stream.left.Load(), err
}

func (r *rig) pushing(l *Line) error {
	if err := r.account.Begin(l, policy.Remote, false); err != nil {
		return err
	}
	return r.account.Push(l, r.cargo)
}

func (r *rig) fetching(l *Line) error {
	if err := r.account.Reopen(l); err != nil {
		return err
	}
	return r.account.Fetch(l, r.cargo.Layers, 1<<30)
}

func (r *rig) do(use func(*Line) error) int64 {
	r.Helper()
	n, err := r.over(uncut, use)
	must(r, err)
	return n
}

func (r *rig) push() int64  { r.Helper(); return r.do(r.pushing) }
func (r *rig) fetch() int64 { r.Helper(); return r.do(r.fetching) }

// merged calls use in the tree that two layers make, as package replica has it.
func (r *rig) merged(lower, upper string, use func(tree string)) {
	r.Helper()
	c := replica.Config{Dir: r.dir + "/replica", Lower: lower, Upper: upper}
	tree, err := replica.Sync(c)
	must(r, err)
	use(tree)
	must(r, errors.Join(replica.Harvest(c), fsx.RemoveAll(c.Dir)))
}

// inBox calls use in the tree that a guest would see, and returns what is then there.
func (r *rig) inBox(use func(tree string)) (after listing) {
	r.Helper()
	b := r.store.berth(r.account.ID)
	must(r, b.load())
	both := func(tree string) {
		if use != nil {
			use(tree)
		}
		after = list(r, tree)
	}
	if b.lower(0) == "" {
		both(b.tree(0))
	} else {
		r.merged(b.lower(0), b.tree(0), both)
	}
	return after
}

// pending is the project with the box's changes.
func (r *rig) pending() (l listing) {
	r.Helper()
	r.merged(r.project(), r.cargo.Layers[0].Upper, func(tree string) { l = list(r, tree) })
	return l
}

// listing describes each path of a tree.
type listing map[string]string

func list(t testing.TB, top string) listing {
	l := listing{}
	must(t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		body, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			if body = string(data); len(data) > 200 {
				body = sum(data).hex()
			}
		}
		l[path[len(top)+1:]] = fmt.Sprint(info.Mode(), " ", body)
		return nil
	}))
	return l
}

func (l listing) names() string { return strings.Join(slices.Sorted(maps.Keys(l)), " ") }

func (l listing) is(t testing.TB, want listing, what string) {
	t.Helper()
	for _, path := range slices.Concat(slices.Collect(maps.Keys(l)), slices.Collect(maps.Keys(want))) {
		if l[path] != want[path] {
			t.Fatalf("%s: %q is %q, want %q", what, path, l[path], want[path])
		}
	}
}

// write makes files from pairs of a path and a content.
func write(t testing.TB, top string, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(top, pair[0])
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), fsx.RemoveAll(path), os.WriteFile(path, []byte(pair[1]), 0o644)))
	}
}

func noise(random *rand.Rand, size int) string {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return string(data)
}

// stir makes random edits among so few names that they often meet.
func stir(t testing.TB, random *rand.Rand, top string, edits int) {
	names := []string{"a", "b", "c", "\xff \n"}
	for range edits {
		path := top
		for depth := random.IntN(3); depth > 0; depth-- {
			path = filepath.Join(path, names[random.IntN(len(names))])
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				must(t, errors.Join(fsx.RemoveAll(path), os.Mkdir(path, 0o755)))
			}
		}
		path = filepath.Join(path, names[random.IntN(len(names))])
		info, _ := os.Lstat(path)
		switch kind := random.IntN(8); {
		case kind == 0 && info != nil && info.Mode().Type() != os.ModeSymlink:
			must(t, os.Chmod(path, 0o700|os.FileMode(random.IntN(0o100))))
		case kind <= 2:
			must(t, fsx.RemoveAll(path))
		case kind == 3:
			must(t, errors.Join(fsx.RemoveAll(path), os.Symlink([]string{"/etc", "../..", "a"}[random.IntN(3)], path)))
		case kind == 4:
			must(t, errors.Join(fsx.RemoveAll(path), os.Mkdir(path, 0o750)))
		default:
			write(t, path, ".", noise(random, []int{0, 1, 1, 9, 70_000}[random.IntN(5)]))
		}
	}
}

// git runs in the project, and makes it a repository first if need be.
func (r *rig) git(script string) {
	r.Helper()
	r.Setenv("HOME", r.dir)
	r.Setenv("XDG_CONFIG_HOME", r.dir)
	cmd := exec.Command("sh", "-ec", "git init -q; git config user.name a; git config user.email a@b.test\n"+script)
	cmd.Dir = r.project()
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
	var err error
	r.cargo.Repo, err = git.Discover(r.project())
	must(r, err)
	r.cargo.Ignoring.Excludes, _ = git.ExcludeTexts(r.cargo.Repo)
}

// stored reports whether any file of the far side holds a text.
func (r *rig) stored(text string) (found bool) {
	must(r, filepath.WalkDir(r.store.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			found = found || strings.Contains(string(data), text)
		}
		return err
	}))
	return found
}
