package carry

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// Layer is a folder of the host with a box's changes over it.
type Layer struct {
	Lower, Upper string
	// Hidden paths, beneath Lower, travel in neither direction.
	Hidden []string
	// Replace gives content to stand in for that of files in Lower.
	Replace map[string][]byte
}

// source says where a file's content can be read again.
type source struct {
	tree *fsx.Tree // nil if data has it
	path string
	own  bool
	size int64
	data []byte
}

// offer is some trees, with the content that the other side may ask for.
type offer struct {
	*nodes
	files map[hash]source
	trees []*fsx.Tree
}

func newOffer(n *nodes) *offer { return &offer{nodes: n, files: map[hash]source{}} }

func (o *offer) over(top *fsx.Dir) *fsx.Tree {
	o.trees = append(o.trees, fsx.NewTree(top))
	return o.trees[len(o.trees)-1]
}

func (o *offer) close() {
	for _, t := range o.trees {
		t.Reset()
		t.Root().Close()
	}
}

// scanner describes a Layer as a box elsewhere is to see it.
type scanner struct {
	*offer
	layer        Layer
	repo         *git.Repo
	hashes       *hashes
	hidden       pathSet
	tainted      []string // nested repositories' configurations that hold credentials
	lower, upper *fsx.Tree
	skipped      func(path string, why error)
}

// spot is one folder in a scan.
type spot struct {
	path         string
	depth        int
	lower, upper *fsx.Dir
	// The host's files are judged by the host's rules alone, or a box could have
	// one sent by editing a .gitignore.
	host, box rules
	index     *git.Index
	indexTop  string // the path of its work tree, with a slash unless it is the top
	inGit     bool
	gitPath   string // beneath the nearest git directory
}

var errTooDeep = errors.New("it lies more than 256 folders deep, or its path is longer than 4,095 bytes")

func tooDeep(path string, depth int) bool { return depth > maxDepth || len(path) > maxPath }

func (s *scanner) scan(r rules) (hash, error) {
	at := spot{host: r, box: r}
	var err error
	if at.lower, err = fsx.Open(s.layer.Lower); err != nil {
		return "", err
	}
	if s.lower = s.over(at.lower); s.layer.Upper != "" {
		if at.upper, err = openOwn(s.layer.Upper); err != nil {
			return "", err
		}
		s.upper = s.over(at.upper)
	}
	s.hidden, s.layer.Replace = newPathSet(s.layer.Hidden), maps.Clone(s.layer.Replace)
	if s.repo != nil && s.repo.Common == s.layer.Lower {
		at.inGit, at.host.off, at.box.off = true, true, true
	} else if s.repo != nil {
		if at.index, err = s.repo.OpenIndex(); err != nil {
			return "", err
		}
		defer at.index.Close()
		if err := s.checkStash(s.repo, at); err != nil {
			return "", err
		}
	}
	return s.folder(at)
}

func (s *scanner) folder(at spot) (hash, error) {
	names, err := fsx.Names(at.lower, at.upper)
	if err != nil {
		return "", err
	}
	// The index of a repository in an ignored folder vouches for no file.
	if _, nested := slices.BinarySearch(names, ".git"); nested && at.path != "" && !at.inGit && !at.host.at(at.path+"/.git", true).matched {
		outer := at.index
		err := s.enterRepository(&at)
		if at.index != outer {
			defer at.index.Close()
		}
		if err != nil {
			return "", err
		}
	}
	if at.inGit && (strings.HasPrefix(at.gitPath, "modules/") || strings.HasPrefix(at.gitPath, "worktrees/"+s.worktree()+"/modules/")) {
		if head, _ := at.lower.Lstat("HEAD"); head.Kind == fsx.File {
			at.gitPath = ""
		}
	}
	at.host, at.box = at.host.enter(at.path, at.lower), at.box.enter(at.path, at.upper, at.lower)
	var entries []entry
	for _, name := range names {
		e, err := s.entry(at, name)
		if err != nil {
			return "", err
		}
		if e.kind != fsx.Absent {
			entries = append(entries, e)
		}
	}
	return s.add(entries), nil
}

// enterRepository goes by a nested repository's index and excludes, and takes the
// credentials out of its configuration.
func (s *scanner) enterRepository(at *spot) error {
	top := filepath.Join(s.layer.Lower, at.path)
	if st, _ := at.lower.Lstat(".git"); st.Kind == fsx.Absent {
		at.index, at.indexTop = nil, at.path+"/"
		return nil
	}
	repo, _ := git.Discover(top)
	if repo == nil || repo.Top != top {
		// Git passes over such a .git, so the rules from above hold. It may still have a configuration.
		repo, at.host.top = &git.Repo{Top: top, Dir: top + "/.git", Common: top + "/.git"}, at.host.ignore
	} else {
		at.index, _ = repo.OpenIndex()
		at.indexTop = at.path + "/"
	}
	excludes, _ := git.ExcludeTexts(repo)
	for _, text := range excludes {
		at.host.top = at.host.top.Push(at.path, []byte(text))
	}
	if err := s.checkStash(repo, *at); err != nil {
		return err
	}
	clean, err := repo.Scrubbed()
	for file, data := range clean {
		if rel, ok := strings.CutPrefix(file, s.layer.Lower+"/"); ok && s.layer.Replace[rel] == nil {
			if s.layer.Replace == nil {
				s.layer.Replace = map[string][]byte{}
			}
			s.layer.Replace[rel], s.tainted = data, append(s.tainted, rel)
		}
	}
	return err
}

// tracks takes no folder for the tracked file or link whose place it has.
func (at spot) tracks(p string, isDir bool) bool {
	if p = p[len(at.indexTop):]; isDir && at.index.HasDir(p) {
		return true
	}
	e, ok := at.index.Lookup(p)
	return ok && (!isDir || e.Mode == git.ModeSubmodule)
}

// child returns the spot of a name, without its folders.
func (s *scanner) child(at spot, name string, lowerIsDir, isDir bool) spot {
	sub := at
	sub.path, sub.depth, sub.lower, sub.upper = join(at.path, name), at.depth+1, nil, nil
	sub.host, sub.box = at.host.at(sub.path, lowerIsDir), at.box.at(sub.path, isDir)
	switch {
	case at.inGit:
		sub.gitPath = join(at.gitPath, name)
	case name == ".git", lowerIsDir && s.repo != nil && s.repo.Common == s.layer.Lower+"/"+sub.path:
		sub.inGit = true
	}
	return sub
}

func (s *scanner) entry(at spot, name string) (e entry, err error) {
	upper, err := at.upper.Lstat(name)
	if err != nil {
		return e, err
	}
	lower, lowerErr := at.lower.Lstat(name)
	isDir := cmp.Or(upper, lower).Kind == fsx.Directory
	sub := s.child(at, name, lower.Kind == fsx.Directory, isDir)
	// An ignored git directory goes whole, and scrubbed, or not at all.
	if s.hidden.has(sub.path) || name == ".git" && sub.host.matched && lower.Kind != fsx.Absent {
		return e, nil
	}
	if lowerErr != nil {
		s.skipped(sub.path, lowerErr)
	}
	tracked := (sub.host.matched || sub.box.matched) && at.tracks(sub.path, isDir)
	if tracked && isDir && !at.index.HasDir(sub.path[len(at.indexTop):]) { // a submodule
		sub.host.matched, sub.box.matched = false, false
	}
	ignored := sub.host.shut(lower.Kind == fsx.Directory) && !tracked
	if sub.box.shut(isDir) && !tracked && (ignored || lower.Kind == fsx.Absent) {
		return e, nil
	}
	if ignored || sub.gitPath != "" && !gitCarries(sub.gitPath, s.worktree()) {
		// A run on this machine that edits such a file has a copy of it among its changes.
		switch both := upper.Kind == lower.Kind; {
		case both && upper.Kind == fsx.Directory: // each name in it is judged so
		case both && upper.Kind == fsx.File && ignored:
			s.skipped(sub.path, errIgnoredHere)
			return e, nil
		case both && upper.Kind == fsx.File && strings.HasPrefix(sub.gitPath, "hooks/"):
			return e, nil
		case both && upper.Kind == fsx.File && strings.Contains("/"+sub.gitPath, "/logs/") && beginAlike(name, at.upper, at.lower):
			return e, nil
		default:
			lower = fsx.Stat{}
		}
	}
	st := cmp.Or(upper, lower)
	switch {
	case st.Kind != fsx.File && st.Kind != fsx.Link && st.Kind != fsx.Directory:
		return e, nil
	case tooDeep(sub.path, sub.depth):
		s.skipped(sub.path, errTooDeep)
		return e, nil
	case st.Kind != fsx.Directory:
		return s.leaf(at, name, sub.path, st, upper.Kind != fsx.Absent)
	}
	if sub.upper, err = enter(at.upper, name, upper); err != nil {
		return e, err
	}
	defer sub.upper.Close()
	if lower.Kind == fsx.Directory && !sub.upper.Opaque() {
		if sub.lower, err = at.lower.Searchable(name); err != nil {
			s.skipped(sub.path, err)
		}
		defer sub.lower.Close()
	}
	h, err := s.folder(sub)
	if h == "" && sub.host.matched && sub.box.matched {
		return e, err
	}
	return folder(name, st.Mode, h), err
}

var errIgnoredHere = errors.New("it may hold a part of your ignored file of that name; allow it with --send")

// beginAlike reports whether two reflogs have the same first entry, or one cannot be read.
func beginAlike(name string, upper, lower *fsx.Dir) bool {
	var first [2]string
	for i, dir := range []*fsx.Dir{upper, lower} {
		content, err := dir.Open(name)
		if err != nil {
			return true
		}
		first[i], _ = bufio.NewReader(io.NewSectionReader(content, 0, 1024)).ReadString('\n')
		content.Close()
	}
	return first[0] == first[1]
}

func (s *scanner) worktree() string {
	if s.repo == nil || s.repo.Dir == s.repo.Common {
		return ""
	}
	return path.Base(s.repo.Dir)
}

const maxEditedConfig = 1 << 20

func (s *scanner) leaf(at spot, name, p string, st fsx.Stat, own bool) (entry, error) {
	data, replaced := s.layer.Replace[p]
	replaced = replaced && !own
	// A run on this machine sees such a file as it is, so its copy has the credentials too.
	if own && st.Kind == fsx.File && slices.Contains(s.tainted, p) {
		edited, err := at.upper.ReadFile(name, maxEditedConfig)
		if err == nil {
			edited, err = git.ScrubConfig(edited)
		}
		if replaced = true; err == nil {
			data = edited
		} else {
			s.skipped(p, err)
		}
	}
	if replaced {
		s.files[sum(data)] = source{data: data, size: int64(len(data))}
		return entry{name: name, kind: fsx.File, mode: 0o644, size: int64(len(data)), hash: sum(data)}, nil
	}
	dir, tree := at.lower, s.lower
	if own {
		dir, tree = at.upper, s.upper
	}
	e, err := s.hashes.leaf(dir, name, p, st, own)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.skipped(p, err)
		}
		return entry{}, nil
	}
	s.files[e.hash] = source{tree: tree, path: p, own: own, size: e.size}
	return e, nil
}
