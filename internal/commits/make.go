package commits

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/change/merge"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/hostpath"
)

// maxMerge is the largest file from which the user's edits can be taken out.
const maxMerge = 16 << 20

// maker builds a commit in the quarantine, from an index and a work tree of
// its own, so that nothing of the user's staging or files can get into it.
type maker struct {
	*Plan
	git     hostGit
	parent  string
	scratch string
	changes []*change.Change
}

// makeCommit commits the chosen changes on top of parent. It returns "" if
// parent has them all.
func (p *Plan) makeCommit(parent string) (string, error) {
	q, index, err := p.store.scratchIndex(false)
	if err != nil {
		return "", err
	}
	m := maker{Plan: p, git: q, parent: parent, scratch: p.store.Dir + "/scratch"}
	defer func() { _, _ = fsx.RemoveAll(m.scratch), os.Remove(index) }()
	m.changes = slices.DeleteFunc(slices.Clone(p.Files.Chosen), func(c *change.Change) bool { return c.Old.GitMode()|c.New.GitMode() == 0 })
	tree, err := m.tree()
	if tree == "" {
		return "", err
	}
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	if signs, _ := q.run("config", "--type=bool", "commit.gpgSign"); p.request.Sign || signs == "true" {
		args = append(args, "-S")
	}
	message := cmp.Or(strings.TrimSpace(p.request.Message), "Apply the changes of box "+p.store.Box)
	id, err := q.feed(withTrailer(message, "Cordon-Log: "+p.request.LogHead), args...)
	if err != nil {
		return "", fault.New("%w", err).Hint("nothing was changed%s", q.wayToCommit(err, slices.Contains(args, "-S")))
	}
	return strings.TrimSpace(id), nil
}

// wayToCommit returns the clause that says what to do about a commit that has failed, or "".
func (g hostGit) wayToCommit(cause error, signed bool) string {
	if own := fault.HintOf(cause); own != "" {
		return "; " + own
	} else if _, unnamed := g.run("var", "GIT_AUTHOR_IDENT"); unnamed != nil {
		return "; say who you are with `git config user.name NAME` and `git config user.email ADDRESS`, and try again"
	} else if !signed {
		return ""
	} else if withheld := hostpath.Withheld("gpg"); withheld != nil {
		return "; " + withheld.Error() + "; " + fault.HintOf(withheld)
	}
	return "; check user.signingKey and gpg.format in git's configuration, or do without -S and commit.gpgSign"
}

// withTrailer joins a message's own trailers, of which git reads only the last paragraph.
func withTrailer(message, trailer string) string {
	gap := "\n\n"
	if i := strings.LastIndex(message, gap); i >= 0 && !slices.ContainsFunc(strings.Split(message[i+2:], "\n"), func(line string) bool {
		key, _, ok := strings.Cut(line, ": ")
		return !ok || strings.Contains(key, " ")
	}) {
		gap = "\n"
	}
	return message + gap + trailer + "\n"
}

// tree returns "" if it would be the parent's.
func (m *maker) tree() (string, error) {
	parents, err := m.reset()
	if err != nil {
		return "", err
	}
	if err := m.check(parents); err != nil {
		return "", err
	}
	olds, err := m.hash(m.Files.Set.OpenOld)
	if err != nil {
		return "", err
	}
	news, err := m.hash(m.Files.Set.OpenNew)
	if err != nil {
		return "", err
	}
	fromBox := m.parent != "" && m.parent == m.state.tip()
	trustModes, _ := m.git.run("config", "--type=bool", "core.fileMode")
	var removals, additions strings.Builder
	for _, c := range m.changes {
		old, want, have := treeEntry{c.Old.GitMode(), olds[c.Path]}, treeEntry{c.New.GitMode(), news[c.Path]}, parents[c.Path]
		if isFile(want) && isFile(have) && (want.mode == old.mode || trustModes == "false") {
			want.mode = have.mode
		}
		// Where the box began from something other than the parent, the rest is the user's.
		if _, own := slices.BinarySearch(m.Work.Paths, c.Path); have.id != old.id && have.id != want.id && (!own || !fromBox) {
			if want.id, err = m.withoutUsersEdits(c.Path, old, have, want); err != nil {
				return "", err
			}
		}
		if want.mode == 0 && have.mode != 0 {
			fmt.Fprintf(&removals, "0 %s\t%s\x00", have.id, c.Path)
		} else if want != have {
			fmt.Fprintf(&additions, "%o %s\t%s\x00", want.mode, want.id, c.Path)
		}
	}
	if removals.Len()+additions.Len() == 0 {
		return "", nil
	}
	if _, err := m.reset(); err != nil {
		return "", err
	}
	if _, err := m.git.feed(removals.String()+additions.String(), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return m.git.run("write-tree", "--missing-ok") // a partial clone lacks blobs
}

func isFile(e treeEntry) bool { return e.mode == git.ModeFile || e.mode == git.ModeExecutable }

// reset puts the parent in the index, and returns its entries.
func (m *maker) reset() (map[string]treeEntry, error) {
	if _, err := m.git.run("read-tree", cmp.Or(m.parent, "--empty")); err != nil {
		return nil, err
	}
	return m.entries()
}

func (m *maker) entries() (map[string]treeEntry, error) {
	out, err := m.git.run("ls-files", "--stage", "-z")
	entries := map[string]treeEntry{}
	for _, line := range splitNul(out) {
		info, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(info); len(fields) == 3 {
			entries[name] = parseEntry(fields[0], fields[1])
		}
	}
	return entries, err
}

func cannotCommit(name, why string) error {
	return fault.New("%s cannot be committed: %s", name, why).
		Hint("nothing was changed; name the other paths, or use a plain `cordon apply` and commit with git")
}

// check refuses the paths that only the user's own git could commit.
func (m *maker) check(parents map[string]treeEntry) error {
	var names strings.Builder
	for _, c := range m.changes {
		for dir := c.Path; dir != "."; dir = path.Dir(dir) {
			if parents[dir].mode == git.ModeSubmodule || path.Base(dir) == ".git" {
				return cannotCommit(c.Path, "it belongs to another repository")
			}
		}
		if c.New.Kind == fsx.File {
			names.WriteString(c.Path + "\x00")
		}
	}
	out, err := m.git.feed(names.String(), "check-attr", "-z", "--stdin", "filter")
	for fields := strings.Split(out, "\x00"); len(fields) > 2; fields = fields[3:] {
		if filter := fields[2]; filter != "unspecified" && filter != "unset" {
			return cannotCommit(fields[0], "it needs the filter "+filter+", and cordon runs none on what a box wrote")
		}
	}
	return err
}

// hash stores one side of the changes as blobs, with line endings converted as
// `git add` would, and returns their names by path. Links are written out as
// files, so that nothing in the scratch tree leads anywhere.
func (m *maker) hash(open func(*change.Change) (*fsx.Content, error)) (map[string]string, error) {
	if err := cmp.Or(fsx.RemoveAll(m.scratch), os.Mkdir(m.scratch, 0o700)); err != nil {
		return nil, err
	}
	var names []string
	for _, c := range m.changes {
		content, err := open(c)
		switch {
		case errors.Is(err, change.ErrNoBase):
			return nil, cannotCommit(c.Path, "the host has changed it too, and "+err.Error())
		case err != nil:
			return nil, err
		case content == nil:
			continue
		}
		names, err = append(names, c.Path), writeOut(m.scratch+"/"+c.Path, content)
		if content.Close(); err != nil {
			return nil, err
		}
	}
	if _, err := m.git.run("read-tree", cmp.Or(m.parent, "--empty")); err != nil {
		return nil, err
	}
	g := m.git
	g.repo = &git.Repo{Top: m.scratch, Dir: g.repo.Dir, Common: g.repo.Common}
	if _, err := g.feed(strings.Join(append(names, ""), "\x00"), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	entries, err := m.entries()
	blobs := make(map[string]string, len(names))
	for _, name := range names {
		if blobs[name] = entries[name].id; blobs[name] == "" {
			return nil, cmp.Or(err, cannotCommit(name, "git refuses its name"))
		}
	}
	return blobs, err
}

func writeOut(file string, content *fsx.Content) error {
	if err := os.MkdirAll(path.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(content.CopyTo(f), f.Close())
}

// withoutUsersEdits does to the committed file, have, what the box did to get
// from old to want.
func (m *maker) withoutUsersEdits(name string, old, have, want treeEntry) (string, error) {
	mixed := cannotCommit(name, "the box's changes to it cannot be told apart from your own")
	var texts [3][]byte
	for i, e := range []treeEntry{old, have, want} {
		if !isFile(e) {
			return "", mixed
		}
		var text strings.Builder
		cmd := m.git.command("cat-file", "blob", e.id)
		cmd.Stdout = &git.Limited{W: &text, Room: maxMerge}
		if _, err := git.Output(cmd); err != nil {
			return "", mixed
		}
		texts[i] = []byte(text.String())
	}
	merged, ok := merge.Merge(texts[0], texts[1], texts[2])
	if !ok {
		return "", mixed
	}
	id, err := m.git.feed(string(merged), "hash-object", "-w", "--no-filters", "--stdin")
	return strings.TrimSpace(id), err
}
