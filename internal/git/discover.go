// Package git reads the host's repository: its layout, HEAD, index, ignore
// rules and configuration.
//
// It starts no process to do so, because a run must start in milliseconds on a
// machine that may have no git. The repository may be a stranger's, so reads
// are bounded and never wait on a FIFO. Only [Repo.Command] and [Repo.Blob] run
// git, with everything switched off through which a repository could choose a
// program.
package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/sys"
)

// Repo is where a repository lives. All paths are absolute and free of links.
type Repo struct {
	Top    string // the work tree
	Dir    string // its git directory, which holds HEAD and the index
	Common string // objects, refs and config: Dir, except in a linked worktree
}

// Discover finds the repository whose work tree holds cwd, or returns nil.
// As git does, it stops at a mount point and at GIT_CEILING_DIRECTORIES.
func Discover(cwd string) (*Repo, error) {
	cwd, err := filepath.Abs(cwd)
	if err == nil {
		cwd, err = sys.Resolve(cwd)
	}
	if err != nil {
		return nil, err
	}
	start, err := os.Stat(cwd)
	if err != nil {
		return nil, err
	}
	ceilings := filepath.SplitList(os.Getenv("GIT_CEILING_DIRECTORIES"))
	for dir, info := cwd, start; ; {
		if dotGit, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			if !adoptable(os.Geteuid(), owner(start), owner(info), owner(dotGit)) && !listedSafe(dir) {
				return nil, nil
			}
			if r, err := open(dir, dotGit); r != nil || err != nil {
				return r, err
			}
		}
		parent := filepath.Dir(dir)
		if parent == dir || slices.Contains(ceilings, parent) {
			return nil, nil
		}
		if info, _ = os.Stat(parent); info == nil || statOf(info).Dev != statOf(start).Dev {
			return nil, nil
		}
		dir = parent
	}
}

func statOf(info fs.FileInfo) *sys.Stat {
	st, _ := info.Sys().(*sys.Stat)
	return st
}

func owner(info fs.FileInfo) int { return int(statOf(info).Uid) }

// adoptable decides, from the owners of the current directory, the work tree
// and its .git, whether the user means that repository. Anyone can plant
// /tmp/.git, but not become the owner of /tmp.
func adoptable(user, cwd, top, dotGit int) bool {
	return dotGit == user || dotGit == top && (user == 0 || cwd == top)
}

func listedSafe(top string) bool {
	home := os.Getenv("HOME")
	safe := false
	for _, s := range userConfig(nil, home, os.Getenv) {
		if s.is("safe", "directory") {
			dir := expandHome(s.value, home)
			prefix, wild := strings.CutSuffix(dir, "*")
			safe = dir != "" && (safe || dir == top || wild && strings.HasPrefix(top, prefix))
		}
	}
	return safe
}

// open returns nil for a .git directory that is no repository, which git
// passes over too.
func open(top string, dotGit fs.FileInfo) (*Repo, error) {
	name := filepath.Join(top, ".git")
	r := &Repo{Top: top, Dir: name}
	var err error
	if !dotGit.IsDir() {
		if r.Dir, err = follow(top, name); err != nil {
			return nil, fault.New("%s leads to no git directory: %w", name, err).
				Hint("If the repository has moved, run `git worktree repair` in it. Otherwise remove that file.")
		}
	}
	r.Common = r.Dir
	common, err := readLine(r.Dir + "/commondir")
	if err == nil {
		r.Common, err = resolve(r.Dir, common)
	} else if absent(err) {
		err = nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the common git directory of %s: %w", top, err)
	}
	if !r.complete() {
		if dotGit.IsDir() {
			return nil, nil
		}
		return nil, fault.New("%s leads to %s, which is not a git directory", name, r.Common).Hint("Mend or remove that file.")
	}
	if err := r.checkBackLink(); err != nil {
		return nil, err
	}
	return r, nil
}

// follow reads a .git that is a link or a "gitdir:" file.
func follow(top, name string) (string, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return sys.Resolve(name)
	}
	line, err := readLine(name)
	if err != nil {
		return "", err
	}
	target, ok := strings.CutPrefix(line, "gitdir: ")
	if !ok {
		return "", errors.New(`it does not start with "gitdir: "`)
	}
	return resolve(top, target)
}

func (r *Repo) complete() bool {
	for _, path := range []string{r.Dir + "/HEAD", r.Common + "/objects", r.Common + "/refs"} {
		if _, err := os.Lstat(path); err != nil {
			return false
		}
	}
	return true
}

// checkBackLink demands that a git directory outside the work tree itself says
// that it belongs to it. The box is shown that directory, and anyone can write
// a .git file that names the project next door.
func (r *Repo) checkBackLink() error {
	if r.Dir == r.Common && r.Dir != r.Top && within(r.Dir, r.Top) {
		return nil
	}
	refusal := fault.New("%s/.git leads to %s, which does not name this folder as its work tree", r.Top, r.Common)
	if r.Dir != r.Common {
		back, err := readLine(r.Dir + "/gitdir")
		if err == nil && filepath.Dir(r.Dir) == r.Common+"/worktrees" && r.isTop(strings.TrimSuffix(back, "/.git")) {
			return nil
		}
		return refusal.Hint("If you moved this worktree, run `git worktree repair` in it.")
	}
	if !within(r.Top, r.Dir) {
		own := r.ownConfig()
		if tree, ok := own.get("core", "worktree"); ok {
			if r.isTop(tree) {
				return nil
			}
		} else if filepath.Base(r.Dir) != ".git" && !own.enabled("core", "bare") && r.indexDescribesTop() {
			return nil
		}
	}
	return refusal.Hint("If it is this folder's repository, say so here with: git config core.worktree \"$(git rev-parse --show-toplevel)\"")
}

func (r *Repo) isTop(path string) bool {
	path, err := resolve(r.Dir, path)
	return err == nil && path == r.Top
}

// indexDescribesTop stands in for the back link that --separate-git-dir does
// not write: the index holds the inode numbers of its work tree's files, which
// no archive or clone can reproduce. A new repository has nothing to give away.
func (r *Repo) indexDescribesTop() bool {
	index, err := r.OpenIndex()
	if err != nil {
		return false
	}
	defer index.Close()
	if index.Load() != nil {
		return false
	}
	tried := 0
	for e := range index.Under("") {
		path := filepath.Join(r.Top, e.Path)
		if info, err := os.Lstat(path); err == nil && uint32(statOf(info).Ino) == e.Ino && within(path, r.Top) {
			if dir, _ := sys.Resolve(filepath.Dir(path)); dir == filepath.Dir(path) {
				return true
			}
		}
		if tried++; tried == 1000 {
			break
		}
	}
	head, err := r.Head()
	return tried == 0 && err == nil && head.Commit == ""
}

// Alternates returns the real paths of the object directories from which the
// repository borrows, as after `git clone --reference`.
func (r *Repo) Alternates() (dirs []string) {
	const maxAlternates = 100
	add := func(objects string) {
		data, _ := readFile(objects+"/info/alternates", maxPointer)
		for line := range strings.Lines(string(data)) {
			line = strings.TrimRight(line, "\r\n")
			if dir, err := resolve(objects, line); err == nil && line != "" && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	add(r.Common + "/objects")
	for i := 0; i < min(len(dirs), maxAlternates); i++ {
		add(dirs[i])
	}
	return dirs
}
