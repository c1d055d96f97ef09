package commits

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/git"
	"cordon/internal/sys"
)

// Saved is one of the box's refs and the name that it has on the host.
type Saved struct {
	Ref
	As string
}

// update sets one of cordon's refs on the host. Old is "" for a new one.
type update struct {
	Module stored.Path `json:"module"`
	Ref    stored.Path `json:"ref"`
	Old    string      `json:"old,omitempty"`
	New    string      `json:"new"`
}

// refPart is the box's name as one part of a ref.
func (s *Store) refPart() string {
	if git.IsRef("refs/" + s.Box) {
		return s.Box
	}
	return strings.ReplaceAll(s.Box, ".", "%2E")
}

func (s *Store) headRef() string { return "refs/cordon/" + s.refPart() }

// otherRefs cannot lie below headRef, which is a file to git.
func (s *Store) otherRefs() string { return "refs/cordon-refs/" + s.refPart() + "/" }

// planSaves names the box's refs in the host's repositories. A name that an
// earlier apply used is taken over, and what it held keeps another.
func (s *Store) planSaves(st *state) (saved []Saved, updates []update, err error) {
	for _, module := range st.modules() {
		existing, err := s.host(module).refs()
		if err != nil {
			return nil, nil, err
		}
		var ours []string
		for name := range existing {
			if strings.HasPrefix(name, s.otherRefs()) {
				ours = append(ours, name)
			}
		}
		set := func(name, id string) {
			if existing[name] != id {
				updates = append(updates, update{module, stored.Path(name), existing[name], id})
				existing[name] = id
			}
		}
		for _, ref := range st.refsOf(module) {
			name := s.nameOnHost(ref, st, ours)
			if old := existing[name]; old != "" && old != ref.ID {
				lost, err := s.quarantine(module).run("rev-list", "-1", old, "--not", ref.ID, "--branches")
				if err != nil {
					return nil, nil, err
				} else if lost != "" {
					set(s.otherRefs()+"earlier/"+Short(old), old)
				}
			}
			set(name, ref.ID)
			saved = append(saved, Saved{ref, name})
		}
	}
	return saved, updates, nil
}

func (s *Store) nameOnHost(ref Ref, st *state, existing []string) string {
	switch kind := ref.Kind(); {
	case ref.Module == project && ref.Name == refName(st.head(st.base)), ref.Name == "HEAD":
		return s.headRef()
	case kind != "branch" && kind != "tag":
		return s.otherRefs() + kind + "/" + Short(ref.ID)
	}
	name := s.otherRefs() + strings.TrimPrefix(string(ref.Name), "refs/")
	for _, other := range existing {
		if other != name && clash(name, other) {
			return s.otherRefs() + "ref/" + Short(ref.ID)
		}
	}
	return name
}

// Save puts the box's commits and refs in the host's repository, under
// cordon's own names, and leaves everything pending.
func (s *Store) Save() ([]Saved, error) {
	if s.Repo == nil {
		return nil, nil
	}
	st, err := s.state()
	if err != nil {
		return nil, err
	}
	saved, updates, err := s.planSaves(st)
	if err != nil {
		return nil, err
	}
	in := &intent{Updates: updates}
	if err := s.handOver(in); err != nil {
		return nil, err
	}
	return saved, cmp.Or(s.setRefs(updates, false), s.giveBack(in))
}

// tips returns what the intent's refs will point to, by module.
func (in *intent) tips() map[stored.Path][]string {
	tips := map[stored.Path][]string{}
	for _, u := range in.Updates {
		tips[u.Module] = append(tips[u.Module], u.New)
	}
	if in.Move != nil {
		tips[project] = append(tips[project], in.Move.New)
	}
	return tips
}

// handOver copies from the quarantines the objects that the intent needs, and
// no others that a bundle may have carried.
func (s *Store) handOver(in *intent) error {
	for module, tips := range in.tips() {
		refs, err := s.host(module).refs()
		if err != nil {
			return err
		}
		revisions := bytes.NewBufferString(lines("", tips))
		for _, id := range refs {
			revisions.WriteString("^" + id + "\n")
		}
		q := s.quarantine(module)
		pack, err := q.scratchFile()
		if err != nil {
			return err
		}
		write := q.command("pack-objects", "--revs", "--local", "--non-empty", "--stdout", "-q")
		write.Stdin, write.Stdout = revisions, pack
		_, err = git.Output(write)
		if size, _ := pack.Seek(0, io.SeekCurrent); err == nil && size > 0 {
			read := s.host(module).command("index-pack", "--stdin")
			read.Stdin = pack
			if _, err = pack.Seek(0, io.SeekStart); err == nil {
				_, err = git.Output(read)
			}
		}
		if err = errors.Join(err, pack.Close()); err != nil {
			return err
		}
	}
	return s.giveBack(in)
}

// setRefs carries out updates, or takes them back. It can be repeated, and
// passes over a ref that someone else has changed.
func (s *Store) setRefs(updates []update, back bool) error {
	for module := range (&intent{Updates: updates}).tips() {
		g := s.host(module)
		now, err := g.refs()
		if err != nil {
			return err
		}
		var script strings.Builder
		for _, u := range updates {
			if back {
				u.Old, u.New = u.New, u.Old
			}
			if u.Module == module && now[string(u.Ref)] == u.Old {
				script.WriteString(updateLine(u.Ref, u.Old, u.New))
			}
		}
		if _, err := g.feed(script.String(), "update-ref", "--no-deref", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// updateLine is a command for update-ref, in which "" stands for no ref.
func updateLine(ref stored.Path, from, to string) string {
	none := strings.Repeat("0", max(len(from), len(to)))
	return fmt.Sprintf("update %s %s %s\n", ref, cmp.Or(to, none), cmp.Or(from, none))
}

// giveBack hands what root's git has made in a user's repository to that user,
// whose own git could not otherwise go on.
func (s *Store) giveBack(in *intent) error {
	info, err := os.Stat(s.Repo.Common)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*sys.Stat)
	if !ok || os.Geteuid() != 0 || owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(s.Repo.Common)
	if err != nil {
		return err
	}
	defer root.Close()
	give := func(name string, _ fs.DirEntry, _ error) error {
		if info, _ := root.Lstat(name); info != nil {
			if st, ok := info.Sys().(*sys.Stat); ok && st.Uid == 0 && (info.IsDir() || st.Nlink == 1) {
				return root.Lchown(name, int(owner.Uid), int(owner.Gid))
			}
		}
		return nil
	}
	dirs := []string{s.worktree()}
	for module := range in.tips() {
		dirs = append(dirs, string(module))
	}
	for _, dir := range sorted(dirs) {
		for _, name := range []string{"HEAD", "index", "packed-refs", "refs", "logs", "reftable", "objects/pack"} {
			err = cmp.Or(err, fs.WalkDir(root.FS(), strings.TrimPrefix(dir+"/"+name, "./"), give))
		}
	}
	return err
}
