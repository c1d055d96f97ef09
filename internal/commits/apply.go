package commits

import (
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/git"
)

// Request says what an apply should do with git.
type Request struct {
	change.Options
	// Overwrite takes the box's side in a conflict.
	Overwrite bool
	// Commit commits the applied changes on the host's branch.
	Commit bool
	// Branch commits them on a new branch instead, and leaves the work tree alone.
	Branch string
	// Message, Sign and LogHead are for that commit.
	Message string
	Sign    bool
	LogHead string
}

func (r Request) commits() bool { return r.Commit || r.Branch != "" }

// Plan is an apply or a discard, of files and git work together, that has been
// worked out and not yet done. Close it.
type Plan struct {
	Files *change.Plan
	Work  Work
	// Target names the branch that an apply moves or makes, if there is one.
	Target string
	// Landing is the box's commits that come onto Target, newest first.
	Landing []Commit
	// Blocked says why the commits on the box's HEAD do not.
	Blocked string
	// HeadRef is where the host keeps those commits either way.
	HeadRef string
	// Resettable says that blocked commits descend from the host's HEAD and
	// touch nothing held, so that the user may well want them all the same.
	Resettable bool
	// Mergeable says the same of commits that are blocked because the host has moved.
	Mergeable bool
	// Saved is where the box's refs are put in the host's repository.
	Saved []Saved
	// Made is the commit that Commit made, if there was anything to put in it.
	Made string
	// Clears says that the git work is pending no longer afterwards.
	Clears bool

	store   *Store
	files   *change.Store
	request Request
	state   *state
	intent  intent
}

// Apply plans to bring the box's files and git work to the host.
func (s *Store) Apply(files *change.Store, r Request) (*Plan, error) {
	if s.Repo == nil && r.commits() {
		return nil, fault.Usage("the project is not a git repository, so there is nowhere to commit").Hint("run `git init` in it, or apply without that flag")
	}
	p, err := s.plan(files, func() (*change.Plan, error) { return files.Apply(r.Options) })
	if err != nil {
		return nil, err
	}
	if p.request = r; r.Overwrite {
		p.Files.Overwrite()
	}
	if s.Repo == nil {
		return p, nil
	}
	if err := p.planApply(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Discard plans to drop changes. The git work goes too, unless paths are named.
func (s *Store) Discard(files *change.Store, opts change.Options) (*Plan, error) {
	p, err := s.plan(files, func() (*change.Plan, error) { return files.Discard(opts) })
	if err == nil {
		p.Clears = whole(opts) && !p.Work.Empty()
	}
	return p, err
}

func whole(opts change.Options) bool { return len(opts.Paths) == 0 || slices.Contains(opts.Paths, ".") }

func (s *Store) plan(files *change.Store, planFiles func() (*change.Plan, error)) (p *Plan, err error) {
	p = &Plan{HeadRef: s.headRef(), store: s, files: files}
	if _, err := s.Recover(files); err != nil {
		return nil, err
	}
	if s.Repo != nil {
		if p.state, err = s.current(); err != nil {
			return nil, err
		}
		p.Work = p.state.work()
	}
	if p.Files, err = planFiles(); err != nil {
		return nil, err
	}
	return p, nil
}

// Close releases the project.
func (p *Plan) Close() { p.Files.Close() }

// Empty reports whether the plan would do nothing.
func (p *Plan) Empty() bool {
	return len(p.Files.Chosen) == 0 && len(p.Saved) == 0 && p.Target == "" && !p.Clears
}

// Commits reports whether the plan was asked to make a commit.
func (p *Plan) Commits() bool { return p.request.commits() }

// Conflicts returns the changes that stop the plan. A new branch has none.
func (p *Plan) Conflicts() []*change.Change {
	if p.request.Branch != "" {
		return nil
	}
	return p.Files.Conflicts
}

func (p *Plan) planApply() (err error) {
	st := p.state
	if len(st.Refs) == 0 && !p.request.commits() {
		return nil
	}
	onto := st.host
	if p.request.Branch != "" {
		if onto, err = p.store.newBranch(p.request.Branch, st.base.Commit); err != nil {
			return err
		}
	}
	move := &move{Ref: refName(onto), Old: onto.Commit, New: onto.Commit, Create: p.request.Branch != ""}
	if tip := st.tip(); tip != "" && tip != onto.Commit {
		if p.Blocked, err = p.judge(onto, tip); err != nil {
			return err
		} else if p.Blocked == "" {
			move.New = tip
		}
	}
	if p.request.Commit {
		if err := p.store.refuseIfBusy(); err != nil {
			return err
		}
	}
	if move.New != move.Old || p.request.commits() && len(p.Files.Chosen) > 0 {
		p.intent.Move, p.Target = move, move.name()
	}
	if p.Saved, p.intent.Updates, err = p.store.planSaves(st); err != nil {
		return err
	}
	landed := p.Blocked == "" && st.tip() != ""
	p.Clears = len(st.Refs) > 0 && p.Work.Problem == "" && (landed || move.Create || !p.leavesTouchedFiles())
	if p.Clears || move.Create {
		return nil
	}
	if len(p.intent.Updates) == 0 {
		p.Saved = nil // an earlier apply has done that
	}
	chosen := p.chosen()
	p.intent.applied = st.unapplied(func(path string) bool { return chosen[path] != nil })
	return nil
}

// tip returns the commit of the box's HEAD, if that is the box's work.
func (st *state) tip() string {
	head := st.head(st.base)
	if slices.ContainsFunc(st.Refs, func(r Ref) bool { return r.Module == project && r.Name == refName(head) }) {
		return head.Commit
	}
	return ""
}

func (s *Store) newBranch(name, start string) (git.Head, error) {
	ref := branches + name
	if !git.IsRef(ref) || strings.HasPrefix(name, "-") || name == "HEAD" {
		return git.Head{}, fault.Usage("%q cannot be the name of a branch", name).Hint("choose one such as agent/fix; `git help check-ref-format` has the rules")
	}
	refs, err := s.host(project).refs()
	if head, _ := s.Repo.Head(); err == nil && head.Ref != "" {
		refs[head.Ref] = head.Commit // it may be unborn
	}
	for other := range refs {
		if clash(ref, other) {
			return git.Head{}, fault.Usage("the branch %s exists already", strings.TrimPrefix(other, branches)).Hint("choose another name")
		}
	}
	return git.Head{Ref: ref, Commit: start}, err
}

// leavesTouchedFiles reports whether the box goes on with files that belong to
// its commits. Those then stay pending with them.
func (p *Plan) leavesTouchedFiles() bool {
	chosen := p.chosen()
	return slices.ContainsFunc(p.Files.Set.All(), func(c *change.Change) bool {
		_, touched := slices.BinarySearch(p.Work.Paths, c.Path)
		return chosen[c.Path] == nil && (touched || !whole(p.request.Options))
	})
}

func (p *Plan) chosen() map[string]*change.Change {
	chosen := make(map[string]*change.Change, len(p.Files.Chosen))
	for _, c := range p.Files.Chosen {
		chosen[c.Path] = c
	}
	return chosen
}

// hostBusy names what the host's git is in the middle of, or returns "".
func (s *Store) hostBusy() string {
	var inTable map[string]string
	if s.Repo.UsesReftable() {
		inTable, _ = s.host(project).lookUp([]string{"CHERRY_PICK_HEAD", "REVERT_HEAD"}, "") // a git that fails moves no branch either
	}
	for _, op := range operations() {
		if exists(s.Repo.Dir+"/"+op.file) || inTable[op.file] != "" {
			return op.name
		}
	}
	return ""
}

func (s *Store) refuseIfBusy() error {
	if op := s.hostBusy(); op != "" {
		return fault.New("the project is in the middle of a %s, so nothing was committed or applied", op).Hint("finish that first, or use --branch")
	}
	return nil
}
