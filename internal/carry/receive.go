package carry

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fsx"
)

const (
	maxLayers = 2
	// maxDrift is how many entries a new box may differ by from a base that it shares.
	maxDrift = 1000
	// maxIgnoring bounds the ignore rules of a push, in bytes.
	maxIgnoring = 4 << 20
)

// receiver makes a berth's trees those of a push.
type receiver struct {
	*berth
	talk *talk
	push *push
	// overlays says that a new tree is to lie over a base.
	overlays bool
	// mounted, if set, opens a layer through the overlay of a live guest.
	mounted func(layer int) (*fsx.Dir, error)

	nodes *nodes
	known *hashes
	added []want // nodes that are not durable yet
}

// job is a plan, and what it is for.
type job struct {
	steps []step
	layer int
	base  hash // if the plan makes one
}

func (p *push) valid() bool {
	rules := len(strings.Join(slices.Concat(p.Ignoring.Excludes, p.Ignoring.Send), "\n"))
	named := len(p.Project) == 16 && strings.Trim(p.Project, "0123456789abcdef") == ""
	return p.Seed.valid() && (p.SeedOnly && len(p.Roots) == 0 || !p.SeedOnly && named && len(p.Roots) > 0 && len(p.Roots) <= maxLayers) &&
		rules <= maxIgnoring && !slices.ContainsFunc(p.Roots, func(h hash) bool { return !h.valid() })
}

func (r *receiver) receive(live bool) error {
	if !r.push.valid() || live && !r.push.SeedOnly && len(r.push.Roots) != len(r.Layers) {
		return errOutOfTurn
	}
	r.nodes, r.known = newNodes(r.store.node), readHashes(r.dir+"/hashes")
	now, err := r.current(live)
	if err != nil {
		return err
	}
	unlock, err := r.store.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if r.store.room() < r.store.quota/8 {
		if err := r.store.tidy(false); err != nil {
			return err
		}
	}
	var jobs []job
	for i, root := range r.push.Roots {
		j, err := r.planLayer(i, now[i], root, live)
		if err != nil {
			return err
		}
		jobs = append(jobs, j)
	}
	if err := r.checkSize(); err != nil {
		return err
	}
	seed := &planner{nodes: r.nodes, force: true}
	if err := r.pullNodes("", r.push.Seed); err != nil {
		return err
	}
	if err := seed.over("", "", "", r.push.Seed); err != nil {
		return err
	}
	plans := [][]step{seed.steps}
	for _, j := range jobs {
		plans = append(plans, j.steps)
	}
	files, size := contents(plans...)
	wants, arriving := r.store.blobs().lacking(files)
	if err := r.store.charge(size+arriving, files); err != nil {
		return err
	}
	if err := r.talk.pullFiles(wants, r.store.blobs()); err != nil {
		return err
	}
	if err := r.writeTo(r.dir+"/home", seed.steps, false); err != nil || r.push.SeedOnly {
		return err
	}
	return r.write(jobs, unlock)
}

// current returns the roots of the trees as they are. It starts afresh where it may
// and there is nothing to keep.
func (r *receiver) current(live bool) ([]hash, error) {
	if r.push.SeedOnly {
		return nil, nil
	}
	fits := len(r.Layers) == len(r.push.Roots) && (r.Layers[0].Base == "" || r.overlays)
	if live || fits && !r.push.Clean && !r.Torn {
		o, roots, err := r.look(r.known, r.push.Clean, func(string, error) {})
		if o.close(); err == nil || live {
			r.nodes = o.nodes
			return roots, err
		}
	}
	r.Layers, r.Torn = make([]layerState, len(r.push.Roots)), true
	err := r.save()
	for i := range maxLayers {
		err = errors.Join(err, fsx.RemoveAll(layerDir(r.dir, i)))
	}
	return make([]hash, len(r.Layers)), err
}

func (r *receiver) pullNodes(old, root hash) error {
	room, used := r.store.room(), int64(0)
	err := r.talk.pullNodes(r.nodes, []pair{{old, root}}, func(h hash, node []byte) error {
		if used += onDisk(int64(len(node))); used > room {
			return r.store.errFull(used)
		}
		return r.keepNode(h, node)
	})
	return errors.Join(err, r.store.count(used))
}

// keepNode needs no rename, since Store.node checks what it reads.
func (r *receiver) keepNode(h hash, node []byte) error {
	if _, err := r.store.node(h); err == nil {
		return nil
	}
	r.added = append(r.added, want{Hash: h})
	return os.WriteFile(r.store.path("nodes", h.hex()), node, 0o600)
}

func (r *receiver) latestName(i int) string { return r.push.Project + "-" + strconv.Itoa(i) }

func (r *receiver) planLayer(i int, now, root hash, live bool) (job, error) {
	layer := &r.Layers[i]
	if live || !r.Torn || !r.overlays || root == "" {
		if err := r.pullNodes(now, root); err != nil {
			return job{}, err
		}
		p := &planner{nodes: r.nodes, force: true}
		err := p.over(r.lower(i), r.tree(i), now, root)
		return job{steps: p.steps, layer: i}, err
	}
	if layer.Base = r.store.latest(r.latestName(i)); r.store.hasBase(root) {
		layer.Base = root
	}
	if err := r.pullNodes("", root); err != nil {
		return job{}, err
	}
	if layer.Base != "" {
		p := &planner{nodes: r.nodes, force: true, most: maxDrift}
		if p.over(r.lower(i), "", layer.Base, root) == nil {
			return job{steps: p.steps, layer: i}, nil
		}
	}
	layer.Base = root
	p := &planner{nodes: r.nodes, force: true}
	err := p.over("", "", "", root)
	return job{steps: p.steps, layer: i, base: root}, err
}

func (r *receiver) writeTo(dir string, steps []step, durable bool) error {
	top, err := openOwn(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	return (&writer{from: r.store.blobs(), durable: durable}).write(top, steps)
}

func (r *receiver) write(jobs []job, unlock func()) error {
	if !r.Torn && slices.ContainsFunc(jobs, func(j job) bool { return len(j.steps) > 0 }) {
		r.Torn = true
		if err := r.save(); err != nil {
			return err
		}
	}
	var wait time.Duration
	for _, j := range jobs {
		if err := r.take(j); err != nil {
			return err
		}
		wait = max(wait, r.remember(j))
		r.Layers[j.layer].Sent = r.push.Roots[j.layer]
	}
	for h, node := range r.nodes.held { // the new trees have those that were right already
		if err := r.keepNode(h, node); err != nil {
			return err
		}
	}
	if len(r.added) > 0 && !r.throwaway { // without them, no work could be fetched after a power cut
		if err := blobs(r.store.path("nodes")).sync(r.added); err != nil {
			return err
		}
	}
	r.Torn, r.Unfetched, r.Ignoring = false, r.push.Writable, r.push.Ignoring
	err := r.save()
	unlock()
	time.Sleep(wait)
	r.known.save()
	return err
}

func (r *receiver) take(j job) error {
	if j.base != "" {
		draft := r.store.path("bases", "draft")
		if err := fsx.RemoveAll(draft); err != nil {
			return err
		}
		if err := r.writeTo(draft, j.steps, true); err != nil {
			return err
		}
		if err := os.Rename(draft, r.store.baseDir(j.base)); err != nil {
			return err
		}
		j.steps = nil
	}
	base := r.Layers[j.layer].Base
	if base != "" && r.mounted == nil {
		if err := replace(r.store.path("latest", r.latestName(j.layer)), []byte(base.hex()), false); err != nil {
			return err
		}
	}
	if base == "" || r.mounted == nil || len(j.steps) == 0 {
		return r.writeTo(r.tree(j.layer), j.steps, !r.throwaway)
	}
	// The guest is to forget what it has cached, as it does whenever the layer is opened.
	defer func() {
		top, _ := r.mounted(j.layer)
		top.Close()
	}()
	if !r.push.Writable { // then the tree is one more lower layer
		return r.writeTo(r.tree(j.layer), j.steps, !r.throwaway)
	}
	top, err := r.mounted(j.layer)
	if err != nil {
		return err
	}
	defer top.Close()
	steps := slices.Clone(j.steps)
	for i := range steps { // the overlay sees to these
		if steps[i].Opaque = false; steps[i].Kind == fsx.Whiteout {
			steps[i].Kind = fsx.Absent
		}
	}
	return (&writer{from: r.store.blobs(), durable: !r.throwaway}).write(top, steps)
}

// remember notes the hashes of the files just written. It returns how long no
// command may start, lest it change one within the same tick of the clock.
func (r *receiver) remember(j job) time.Duration {
	top, err := fsx.Open(r.tree(j.layer))
	if err != nil || j.base != "" {
		top.Close()
		return 0
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	var newest fsx.Stat
	for _, s := range j.steps {
		if st, err := tree.Lstat(string(s.Path)); err == nil && s.Kind == fsx.File && st.Kind == fsx.File {
			if r.known.know(string(s.Path), st, s.Hash); st.Ctime > newest.Ctime {
				newest = st
			}
		}
	}
	return unsettled(newest)
}
