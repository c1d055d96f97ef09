package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/text"
)

// How status, diff, apply, discard and undo speak of a box's git work.

// readWork returns the git work as of the last run that ended.
func readWork(b *box.Box, busy bool) (commits.Work, error) {
	store, err := b.Changes()
	if err != nil {
		return commits.Work{}, err
	}
	work, err := b.Commits(store).Pending()
	if busy {
		work.Problem = ""
	}
	return work, err
}

type workJSON struct {
	Commits    []commits.Commit `json:"commits"`
	Refs       []refJSON        `json:"refs"`
	Swept      []string         `json:"swept,omitempty"`
	Unfinished string           `json:"unfinished,omitempty"`
	Problem    string           `json:"git_problem,omitempty"`
	HostMoved  string           `json:"host_moved,omitempty"`
}

type refJSON struct {
	Kind string `json:"kind"`
	commits.Ref
	As string `json:"saved_as,omitempty"`
}

func describeWork(w commits.Work) workJSON {
	j := workJSON{append([]commits.Commit{}, w.Commits...), []refJSON{}, w.Swept, w.Unfinished, w.Problem, w.Moved}
	for _, ref := range w.Refs {
		j.Refs = append(j.Refs, refJSON{Kind: ref.Kind(), Ref: ref})
	}
	return j
}

// countWork counts git work, as "2 commits" and "1 stash". The branch that the
// box is on goes without saying if there are commits.
func countWork(w commits.Work) (parts []string) {
	counts := map[string]int{"commit": len(w.Commits)}
	for _, ref := range w.Refs {
		if len(w.Commits) == 0 || string(ref.Name) != w.Head.Ref {
			counts[ref.Kind()]++
		}
	}
	for _, noun := range []string{"commit", "branch", "tag", "stash", "ref"} {
		if n := counts[noun]; n > 0 {
			parts = append(parts, text.Count(n, noun))
		}
	}
	if len(parts) == 0 && !w.Empty() {
		return []string{"git work"}
	}
	return parts
}

// workLines describes git work to a person. The lines are not yet escaped.
func workLines(w commits.Work, set *change.Set) (lines []string) {
	add := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("%-8s  ", label)+fmt.Sprintf(format, args...))
	}
	for _, c := range w.Commits {
		add("commit", "%s %s%s", commits.Short(c.ID), c.Subject, commits.Where(c.Module))
	}
	for _, ref := range w.Refs {
		add(ref.Kind(), "%s at %s%s", ref.Label(), commits.Short(ref.ID), commits.Where(ref.Module))
	}
	if len(w.Swept) > 0 {
		add("note", "the commits include your own uncommitted edits to %s", some(w.Swept))
	}
	if unseen := w.Beyond(set); len(unseen) > 0 {
		add("note", "the commits also touch what is not among the changes: %s", some(unseen))
	}
	if w.Unfinished != "" {
		add("note", "the box is in the middle of a %s", w.Unfinished)
	}
	if w.Problem != "" {
		add("note", "%s", w.Problem)
	}
	if w.Moved != "" && (!w.Empty() || len(set.All()) > 0) {
		add("note", "%s", w.Moved)
	}
	return lines
}

func some(paths []string) string {
	if more := len(paths) - mostListed; more > 0 {
		paths = append(slices.Clone(paths[:mostListed]), fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(paths, ", ")
}

// noFiles is for a command that shows only files, when there are none.
func (a *app) noFiles(b *box.Box) error {
	work, err := readWork(b, false)
	switch {
	case err != nil:
	case work.Empty():
		a.note("no changes")
	default:
		a.notef("no changed files, but %s pending", strings.Join(countWork(work), ", "))
		a.pointToCommits(b, work)
	}
	return err
}

func (a *app) pointToCommits(b *box.Box, w commits.Work) {
	if in := a.inBox(b); len(w.Refs) > 0 {
		a.notef("to read the box's commits: cordon diff%s --commits; to take them: cordon apply%s", in, in)
	}
}

// writeCommits is diff --commits.
func (d *differ) writeCommits(b *box.Box, out *bufio.Writer) error {
	store, err := b.Changes()
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(b.Commits(store).Log(d.work, w)) }()
	colours := map[byte]string{'+': sgrGreen, '-': sgrRed, '@': sgrCyan, 'c': sgrWarning, 'd': sgrBold}
	for in := bufio.NewReader(r); ; {
		line, err := in.ReadString('\n')
		if err == io.EOF {
			return nil // git ends every line
		} else if err != nil {
			return err
		}
		if _, err := out.WriteString(d.paint(colours[line[0]], line[:len(line)-1]) + "\n"); err != nil {
			return err
		}
	}
}

type landingJSON struct {
	Branch  string           `json:"branch,omitempty"` // that was moved or made
	Commits []commits.Commit `json:"commits"`          // the box's, now on it
	Commit  string           `json:"commit,omitempty"` // made by --commit or --branch
	Blocked string           `json:"not_fast_forwarded,omitempty"`
	Refs    []refJSON        `json:"refs"`
}

func describeLanding(p *commits.Plan) landingJSON {
	j := landingJSON{p.Target, append([]commits.Commit{}, p.Landing...), p.Made, p.Blocked, []refJSON{}}
	for _, saved := range p.Saved {
		j.Refs = append(j.Refs, refJSON{saved.Kind(), saved.Ref, saved.As})
	}
	return j
}

// reportLanding says what an apply did with git.
func (a *app) reportLanding(b *box.Box, p *commits.Plan, dryRun bool) {
	tense := func(done, planned string) string {
		if dryRun {
			return "would " + planned
		}
		return done
	}
	if len(p.Landing) > 0 {
		a.notef("%s %s by %s", tense("fast-forwarded", "fast-forward"), p.Target, text.Count(len(p.Landing), "commit"))
	}
	switch {
	case p.Made != "":
		a.notef("committed %s on %s", commits.Short(p.Made), p.Target)
	case p.Commits() && dryRun && p.Target != "":
		a.notef("would commit the changes on %s", p.Target)
	case p.Commits() && !p.Empty():
		a.note("made no commit, as no uncommitted change was left for one")
	}
	if p.Blocked != "" {
		a.notef("no fast-forward to the box's commits: %s", p.Blocked)
	} else if p.Work.Problem != "" {
		a.note(p.Work.Problem)
	}
	for _, saved := range p.Saved {
		if len(p.Landing) == 0 || saved.ID != p.Work.Head.Commit || saved.As != p.HeadRef {
			a.notef("%s %s", tense("kept", "keep"), savedLine(saved))
		}
	}
	if p.Resettable && p.Made == "" && !dryRun {
		a.notef("to take the commits all the same: git reset %s", text.Shell(p.HeadRef))
	}
	if p.Mergeable && p.Made == "" && !dryRun {
		// Git merges nothing over files that are applied and not committed.
		a.notef("to merge the commits instead: cordon undo%[1]s && cordon apply --refs-only%[1]s && git merge %[2]s", a.inBox(b), text.Shell(p.HeadRef))
	}
	if !p.Clears && len(p.Work.Refs) > 0 && !dryRun {
		a.notef("the commits stay pending with the rest; see `cordon status%s`", a.inBox(b))
	}
}

func savedLine(s commits.Saved) string {
	return fmt.Sprintf("%s %s as %s%s", s.Kind(), s.Label(), s.As, commits.Where(s.Module))
}

// saveRefs is apply --refs-only.
func (a *app) saveRefs(b *box.Box, store *commits.Store) error {
	saved, err := store.Save()
	if err != nil {
		return err
	}
	if a.json {
		none := changesJSON(nil)
		return a.printJSON(applyJSON{string(b.Name), false, none, none, none, describeLanding(&commits.Plan{Saved: saved})})
	}
	if len(saved) == 0 {
		a.note("the box has no commits, branches or stashes")
	}
	for _, s := range saved {
		fmt.Fprintln(a.stdout, text.Escape(savedLine(s)))
	}
	return nil
}
