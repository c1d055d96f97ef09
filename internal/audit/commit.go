package audit

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"strings"
	"sync"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/text"
)

func resolveCommit(repo *git.Repo, revision string) (string, error) {
	if repo == nil {
		return "", fault.Usage("an audit is of a commit, and this is not a git repository").Hint("run `git init`, and commit the files")
	}
	out, err := git.Output(repo.Command("rev-parse", "--verify", "--quiet", "--end-of-options", cmp.Or(revision, "HEAD")+"^{commit}"))
	switch id := string(bytes.TrimSpace(out)); {
	case err == nil && git.IsID(id):
		return id, nil
	case fault.HintOf(err) != "":
		return "", err
	case revision == "":
		return "", fault.Usage("an audit is of a commit, and this branch has none").Hint("commit the files first")
	}
	return "", fault.Usage("%q names no commit", revision).Hint("give a branch, a tag or an id from `git log`, or leave out --commit for HEAD")
}

// Differs reports whether the work tree may be other than the commit, leaving
// ignored files aside.
func Differs(repo *git.Repo, commit string) (bool, error) {
	if head, err := repo.Head(); err != nil || head.Commit != commit {
		return true, err
	}
	out, err := git.Output(repo.Command("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all", "--no-renames"))
	return len(out) > 0, err
}

// commit is the audited tree, as git has it stored.
type commit struct {
	repo *git.Repo
	root string
	// entries has a blob's id by its path, and "" for all that is not a plain file.
	entries func() (map[string]string, error)

	mu       sync.Mutex
	lastPath string // findings tend to come file by file
	last     *ledger.Source
}

func openCommit(p *box.Project, id string) *commit {
	return &commit{repo: p.Repo, root: p.Root, entries: sync.OnceValues(func() (map[string]string, error) {
		out, err := git.Output(p.Repo.Command("ls-tree", "-r", "-t", "-z", "--full-tree", id))
		if err != nil {
			return nil, fault.New("cannot read the audited commit: %w", err).Hint("fetch %s again, or start over with `cordon audit init --force`", id)
		}
		entries := map[string]string{".": ""}
		for entry := range strings.SplitSeq(string(out), "\x00") {
			about, name, _ := strings.Cut(entry, "\t")
			if fields := strings.Fields(about); len(fields) == 3 {
				if entries[name] = ""; strings.HasPrefix(fields[0], "100") {
					entries[name] = fields[2]
				}
			}
		}
		return entries, nil
	})}
}

// find returns the plain spelling of a path that a role has named, and its blob.
func (c *commit) find(name string) (clean, blob string, err error) {
	entries, err := c.entries()
	if clean = path.Clean(name); clean == c.root {
		clean = "."
	}
	clean = strings.TrimPrefix(clean, c.root+"/")
	blob, there := entries[clean]
	if err == nil && (name == "" || !there || strings.Contains("/"+clean+"/", "/../")) {
		err = fault.New("%.300s is not in the audited commit", text.Shell(name)).Hint("give the path from the top of the project")
	}
	return clean, blob, err
}

// resolve refuses a claim about code that the commit does not have.
func (c *commit) resolve(claim *ledger.Claim) error {
	name, blob, err := c.find(claim.Locator.Path)
	if err != nil {
		return err
	}
	if blob == "" {
		return fault.New("%s is not a plain file in the audited commit", text.Shell(name))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastPath != name {
		content, err := c.repo.Blob(blob, ledger.MaxSource)
		if errors.Is(err, git.ErrTooLarge) {
			return fault.New("%s is larger than %s, so no finding can be in it", text.Shell(name), text.Size(ledger.MaxSource))
		} else if err != nil {
			return err
		}
		c.lastPath, c.last = name, ledger.NewSource(content)
	}
	claim.Locator.Path = name
	return c.last.Resolve(claim)
}
