package commits

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fault"
	"cordon/internal/git"
)

// End collects what a run did with git. It starts no process unless refs, HEAD
// or stashes have changed in the layer. After an error the layer stays as it
// is, and [Store.Pending] reports the problem until a later End succeeds.
func (s *Store) End(sandbox Sandbox) error {
	if s.Repo == nil || !exists(s.Layer) && !exists(s.Dir+recordFile) {
		return nil
	}
	st, err := s.state()
	if err != nil || !st.unread() {
		return err
	}
	next := &record{Layer: st.layer.digest}
	if err = s.collect(sandbox, st, next); err != nil {
		st.Problem = "some of the box's commits could not be collected: " + err.Error()
		hint := "Mend them in `cordon shell`, or drop them with `cordon discard`."
		if own := fault.HintOf(err); own != "" {
			hint = own + " Then `cordon run -- true` collects them."
		}
		return cmp.Or(s.save(st.record), error(fault.New("%s", st.Problem).Hint("They stay in the box. %s", hint)))
	}
	next.Rebuild, next.Unfinished = st.layer.wrecked, st.layer.unfinished
	return s.save(next)
}

func (s *Store) collect(sandbox Sandbox, st *state, next *record) error {
	if st.layer.err != nil {
		return fmt.Errorf("read the box's git directory: %w", st.layer.err)
	}
	seen := map[stored.Path]bool{}
	for _, dir := range st.layer.gitDirs {
		c := collector{state: st, gitDir: dir, sandbox: sandbox, host: s.host(dir.module), quarantine: s.quarantine(dir.module)}
		if err := c.readReftable(); err != nil {
			return err
		}
		if dir.foreign && (dir.committed || len(dir.stashes) > 0) {
			return fmt.Errorf("the host has no submodule %s to take them; run `git submodule update --init` there", dir.module)
		} else if dir.foreign {
			continue
		}
		seen[dir.module] = true
		if err := c.run(next); err != nil {
			return err
		}
	}
	// What the layer no longer has a place for is still the box's work.
	for _, module := range st.modules() {
		if !seen[module] {
			next.Refs = append(next.Refs, st.refsOf(module)...)
			next.Commits = append(next.Commits, slices.DeleteFunc(slices.Clone(st.Commits), func(c Commit) bool { return c.Module != module })...)
			if module == project {
				next.Head, next.paths, st.layer.wrecked = st.Head, st.paths, true
			}
		}
	}
	return nil
}

// collector collects the work in one git directory.
type collector struct {
	*state
	*gitDir
	sandbox          Sandbox
	host, quarantine hostGit
	hostRefs         map[string]string
}

func (c *collector) run(next *record) (err error) {
	if c.hostRefs, err = c.host.refs(); err != nil {
		return err
	}
	head := c.boxHead()
	refs, err := c.ownRefs(head)
	if err != nil {
		return err
	}
	if c.module == project && head != c.base {
		next.Head = &storedHead{stored.Path(head.Ref), head.Commit}
	}
	earlier := c.refsOf(c.module)
	if len(refs)+len(earlier) == 0 {
		return nil
	}
	if refs, err = c.bringOut(refs, ids(earlier)); err != nil {
		return err
	}
	if c.layer.wrecked {
		if refs, err = c.rescue(refs, earlier); err != nil {
			return err
		}
		if c.module == project && !slices.Contains(ids(refs), head.Commit) {
			next.Head = c.Head
		}
	}
	return c.list(refs, next)
}

func (c *collector) boxHead() git.Head {
	if git.IsID(c.rawHead) {
		return git.Head{Commit: c.rawHead}
	} else if c.module != project {
		return git.Head{}
	}
	ref, ok := branchOf(c.rawHead)
	if !ok {
		if c.layer.wrecked && c.Head != nil {
			ref = string(c.Head.Ref)
		} else {
			ref = c.base.Ref
		}
		if ref == "" {
			return c.head(c.base)
		}
	}
	inherited := c.hostRefs[ref]
	if ref == c.base.Ref {
		inherited = c.base.Commit
	}
	if id := c.packed[ref]; id != "" && c.loose[ref] == "" && !c.reftable {
		// A packed ref may be an old copy that the host's loose one overrides.
		if has, _ := c.host.is("cat-file", "-e", id); has && !slices.Contains(ids(c.Refs), id) {
			return git.Head{Ref: ref, Commit: inherited}
		}
	}
	return git.Head{Ref: ref, Commit: cmp.Or(c.loose[ref], c.packed[ref], inherited)}
}

// ownRefs tells the box's refs from the copies of the host's in the layer,
// which go stale when the host moves during a run. A ref is the box's if it
// leads to an object that is new, or if the box wrote that very ref.
func (c *collector) ownRefs(head git.Head) ([]Ref, error) {
	all := maps.Clone(c.packed)
	maps.Copy(all, c.loose)
	if head.Ref == "" && head.Commit != "" {
		all["HEAD"] = head.Commit
	}
	var refs []Ref
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if id := all[name]; id != c.hostRefs[name] && (git.Head{Ref: name, Commit: id}) != c.base {
			refs = append(refs, Ref{Module: c.module, Name: stored.Path(name), ID: id})
		}
	}
	for _, id := range c.stashes {
		refs = append(refs, Ref{Module: c.module, Name: stashRef, ID: id})
	}
	onHost, err := c.host.lookUp(ids(refs), "")
	for _, ref := range c.refsOf(c.module) {
		delete(onHost, ref.ID) // an apply that was undone leaves its objects
	}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool {
		name := string(ref.Name)
		written := c.loose[name] != "" || c.reftable && name == head.Ref
		return onHost[ref.ID] != "" && (!written || c.module != project || ref.Kind() == "detached")
	})
	if len(refs) > maxRefs {
		err = fmt.Errorf("it has more than %d new branches, tags and stashes", maxRefs)
	}
	return refs, err
}

// bringOut gets the refs' objects into the quarantine, and returns the refs
// that lead to commits.
func (c *collector) bringOut(refs []Ref, earlier []string) ([]Ref, error) {
	q := c.quarantine
	if err := os.MkdirAll(q.objects+"/pack", 0o700); err != nil {
		return nil, err
	}
	known, err := q.lookUp(ids(refs), "")
	if err != nil {
		return nil, err
	}
	have := slices.Concat(slices.Collect(maps.Values(c.hostRefs)), earlier, c.hostHeads())
	if want := slices.DeleteFunc(ids(refs), func(id string) bool { return known[id] != "" }); len(want) > 0 {
		if err := q.fetch(c.sandbox, want, have); err != nil {
			return nil, errors.Join(err, q.dropRejected())
		}
		if known, err = q.lookUp(ids(refs), ""); err != nil {
			return nil, err
		}
	}
	commits, err := q.lookUp(ids(refs), "^{commit}")
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if known[ref.ID] == "" && !c.layer.wrecked {
			return nil, fmt.Errorf("%s names the object %s, which is missing", ref.Name, Short(ref.ID))
		}
	}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool {
		return commits[ref.ID] == "" || commits[ref.ID] != ref.ID && ref.Kind() != "tag"
	})
	walk := []string{"rev-list", "--objects", "--quiet", "--stdin"}
	if q.partial() {
		walk = append(walk, "--missing=allow-promisor")
	}
	_, err = q.feed(lines("", ids(refs))+lines("^", have), walk...)
	return refs, err
}

// hostHeads returns commits of the host's that no ref may name.
func (c *collector) hostHeads() []string {
	names := []string{"HEAD"}
	if c.module == project && c.base.Commit != "" {
		names = append(names, c.base.Commit)
	}
	found, _ := c.host.lookUp(names, "") // without them the bundle is only larger
	return slices.Collect(maps.Values(found))
}

// rescue keeps the refs of earlier runs that went down with the git directory.
func (c *collector) rescue(refs, earlier []Ref) ([]Ref, error) {
	tips := lines("^", ids(refs))
	for _, ref := range earlier {
		taken := slices.ContainsFunc(refs, func(r Ref) bool {
			return clash(string(r.Name), string(ref.Name)) && (ref.Name != stashRef || r.ID == ref.ID)
		})
		if taken {
			lost, err := c.quarantine.feed(ref.ID+"\n"+tips, "rev-list", "-1", "--stdin")
			if err != nil {
				return nil, err
			} else if lost == "" {
				continue
			}
			ref.Name = stored.Path(branches + "earlier-" + Short(ref.ID))
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
