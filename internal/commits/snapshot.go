package commits

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path"
	"slices"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/sys"
)

const (
	maxRefFile   = 64 << 20 // packed-refs and logs
	maxRefBytes  = 256 << 20
	maxEntries   = 100000 // names looked at
	maxNameBytes = 1024
)

// snapshot is the refs of the layer. It is read without git.
type snapshot struct {
	exists bool
	// digest changes when anything below does, and is "" for a layer without refs.
	digest  string
	gitDirs []*gitDir
	// wrecked says that git can no longer find the host's repository in the box.
	wrecked bool
	// staleRefs says that the host's refs may not show in the box as they are:
	// the layer hides packed-refs, into which the host may move any ref at any
	// time, or it needs a reftable that is gone.
	staleRefs  bool
	reftable   bool
	unfinished string
	err        error
}

// gitDir is the refs that the layer holds for the project or one submodule.
type gitDir struct {
	module    stored.Path
	rawHead   string            // the content of HEAD, if the box wrote it
	loose     map[string]string // what the box itself wrote
	packed    map[string]string // the box's own, mixed with copies of the host's
	stashes   []string          // likewise, oldest first
	reftable  bool
	foreign   bool // the host has no such submodule
	committed bool // if foreign: its log shows that the box committed in it
}

type layerReader struct {
	*snapshot
	tree           *fsx.Tree
	top, common    string
	sum            hash.Hash
	entries, bytes int
}

func (s *Store) readLayer() *snapshot {
	l := s.layer()
	r := &layerReader{snapshot: &snapshot{}, top: l.path, common: s.Repo.Common}
	r.fail(l.open(func(t *fsx.Tree) error {
		r.tree = t
		if r.exists = r.kind(".") != fsx.Absent; r.exists {
			r.readProject(s.worktree())
		}
		return nil
	}))
	if r.err != nil {
		r.note("error", r.err.Error())
	}
	if r.sum != nil {
		r.digest = hex.EncodeToString(r.sum.Sum(nil))
	}
	return r.snapshot
}

func (r *layerReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *layerReader) note(name, value string) {
	if r.sum == nil {
		r.sum = sha256.New()
	}
	fmt.Fprintf(r.sum, "%q %d %s", name, len(value), value)
}

func (r *layerReader) kind(name string) fsx.Kind {
	st, err := r.tree.Lstat(path.Join(r.top, name))
	r.fail(err)
	return st.Kind
}

// read returns "" for anything but a regular file.
func (r *layerReader) read(name string) string {
	if r.kind(name) != fsx.File || r.err != nil {
		return ""
	}
	var data []byte
	r.fail(r.tree.At(path.Join(r.top, name), func(dir *fsx.Dir, name string) (err error) {
		data, err = dir.ReadFile(name, maxRefFile)
		return err
	}))
	if r.bytes += len(data); r.bytes > maxRefBytes {
		r.fail(fmt.Errorf("its refs take more than %d MiB", maxRefBytes>>20))
	}
	r.note(name, string(data))
	return strings.TrimSpace(string(data))
}

func (r *layerReader) list(name string) []fsx.Entry {
	entries, err := r.tree.List(path.Join(r.top, name))
	if r.entries += len(entries); r.entries > maxEntries || len(name) > maxNameBytes {
		err = fmt.Errorf("it has more than %d refs, or one with a name of over %d bytes", maxEntries, maxNameBytes)
	}
	if r.fail(err); r.err != nil {
		return nil
	}
	return entries
}

// hides reports whether the box has removed or replaced a directory of the host's.
func (r *layerReader) hides(name string) bool {
	if kind := r.kind(name); kind != fsx.Directory {
		return kind != fsx.Absent
	}
	dir, _, err := r.tree.Parent(path.Join(r.top, name) + "/.")
	r.fail(err)
	return dir != nil && dir.Opaque()
}

func (r *layerReader) readProject(worktree string) {
	g := r.readGitDir(project, worktree)
	r.reftable, r.staleRefs = g.reftable, r.staleRefs || r.kind("packed-refs") != fsx.Absent
	_, onBranch := branchOf(g.rawHead)
	if !onBranch && !git.IsID(g.rawHead) {
		g.rawHead, r.wrecked = "", r.kind(worktree+"/HEAD") != fsx.Absent
	}
	if r.wrecked = r.wrecked || slices.ContainsFunc([]string{".", worktree, "objects", "refs"}, r.hides); r.wrecked {
		r.note("wrecked", "")
	}
	for _, op := range operations() {
		if r.read(worktree+"/"+op.file) != "" {
			r.unfinished = op.name
		}
	}
	for _, name := range []string{"MERGE_AUTOSTASH", "rebase-apply/autostash", "rebase-merge/autostash"} {
		if id := r.read(worktree + "/" + name); git.IsID(id) {
			g.stashes = append(g.stashes, id)
		}
	}
	for _, e := range r.list("worktrees") {
		if other := "worktrees/" + e.Name; other != worktree {
			if id := r.read(other + "/HEAD"); git.IsID(id) {
				g.loose[other+"/HEAD"] = id
			}
		}
	}
	r.readModules("modules")
	r.readModules(worktree + "/modules")
}

// branchOf reads the content of a HEAD file.
func branchOf(head string) (ref string, ok bool) {
	ref, ok = strings.CutPrefix(head, "ref: ")
	return ref, ok && git.IsRef(ref) && len(ref) <= maxNameBytes
}

func (r *layerReader) readGitDir(module stored.Path, worktree string) *gitDir {
	dir := string(module)
	g := &gitDir{module: module, rawHead: r.read(worktree + "/HEAD"), loose: map[string]string{}}
	r.gitDirs = append(r.gitDirs, g)
	r.readLoose(g, "refs")
	g.packed = parseRefs(r.read(dir + "/packed-refs"))
	for line := range strings.Lines(r.read(dir + "/logs/" + stashRef)) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && git.IsID(fields[1]) {
			g.stashes = append(g.stashes, fields[1])
		}
	}
	if id := g.loose[stashRef]; id != "" && !slices.Contains(g.stashes, id) {
		g.stashes = append(g.stashes, id)
	}
	delete(g.loose, stashRef)
	shared, own := r.readTables(dir), r.readTables(worktree)
	g.reftable = shared || own
	return g
}

// readTables reports whether the box wrote to the reftable in dir. Its list
// also names tables of the host's, which the host may have compacted away.
func (r *layerReader) readTables(dir string) bool {
	tables := strings.Fields(r.read(dir + "/reftable/tables.list"))
	for _, table := range tables[:min(len(tables), maxRefs)] {
		name := dir + "/reftable/" + path.Base(table)
		if _, err := os.Lstat(r.common + "/" + name); err != nil && r.kind(name) != fsx.File {
			r.staleRefs = true
		}
	}
	return len(tables) > 0
}

func (r *layerReader) readLoose(g *gitDir, dir string) {
	for _, e := range r.list(path.Join(string(g.module), dir)) {
		name := dir + "/" + e.Name
		if e.IsDir && isWork(name+"/x") {
			r.readLoose(g, name)
		} else if isWork(name) {
			if id := r.read(path.Join(string(g.module), name)); git.IsID(id) {
				g.loose[name] = id
			}
		}
	}
}

// parseRefs reads lines of an object name and a ref, and skips all others.
func parseRefs(text string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); git.IsID(id) && isWork(name) && name != stashRef {
			refs[name] = id
		}
	}
	return refs
}

// isWork leaves out the refs that git keeps for itself, and cordon's.
func isWork(ref string) bool {
	space, _, _ := strings.Cut(strings.TrimPrefix(ref, "refs/"), "/")
	switch space {
	case "remotes", "prefetch", "bisect", "rewritten", "original", "cordon", "cordon-refs":
		return false
	}
	return git.IsRef(ref) && len(ref) <= maxNameBytes
}

// readModules finds submodules' git directories, whose names may hold slashes.
func (r *layerReader) readModules(dir string) {
	for _, e := range r.list(dir) {
		name := path.Join(dir, e.Name)
		if !e.IsDir || slices.ContainsFunc(r.gitDirs, func(g *gitDir) bool { return string(g.module) == name }) {
			continue
		}
		onHost := isGitDir(r.common + "/" + name)
		if !onHost && r.kind(name+"/HEAD") != fsx.File {
			r.readModules(name)
			continue
		}
		g := r.readGitDir(stored.Path(name), name)
		g.foreign = !onHost
		g.committed = g.foreign && strings.Contains(r.read(name+"/logs/HEAD"), "\tcommit")
		r.readModules(name + "/modules")
	}
}

// isGitDir looks at the host's side, where links are not followed either.
func isGitDir(dir string) bool {
	if head, err := os.Lstat(dir + "/HEAD"); err != nil || head.IsDir() {
		return false
	}
	resolved, _ := sys.Resolve(dir)
	return resolved == dir
}
