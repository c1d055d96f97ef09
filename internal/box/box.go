// Package box keeps boxes on disk, and takes one run from start to seal.
//
// Beneath the state directory:
//
//	seal_key, seal_key.pub   seals every log
//	seal_key.d/              the public half of each other key that has sealed
//	reserve                  disk space for when there is no other
//	hashes/                  the SHA-256 of large executables, and of checked projects' files
//	warm/                    a sign for each warm box; see package clone
//	flat/                    cordon's own files and TMPDIR, for each live box with no mounts
//	volumes/PROJECT/         package volume
//	nix/PROJECT/             package devshell
//	audits/PROJECT/          package ledger
//	notes/PROJECT/           the agent's knowledgebase
//	approvals/PROJECT/       package approve
//	last/PROJECT             package lastrun
//	routes/                  package router
//	removed/                 the logs of removed boxes
//	boxes/PROJECT/NAME/
//	    box.json             {"version": 1, "project": PATH}
//	    lock                 one byte; see lock.go
//	    keeper.sock          package keeper
//	    loan                 locked by whoever edits a live box; see lend.go
//	    adopting             the name of a box; see adopt.go
//	    log.jsonl, seal      package journal
//	    checked              package check
//	    output/              package output
//	    policies/, applied/  package bundle
//	    home/                the box's HOME
//	    links                what a flat view has put there; see flat_home.go
//	    caches/              what it wrote over the host's package caches
//	    changes/             package change, with the project's upper layer
//	    commits/             package commits
//	    far/                 package carry, for runs on another machine
//	    carried-hashes       the same: the hashes of the project's files
//	    setup/               package setup
//	    open/                copies of pending files, for the user's editor
//	    project/, gitdir/    work directories, copies and findings of the two
//	                         layers, and the upper layer of an outside git directory
//	    throwaway/ID/        the same, from lock to gitdir, for one --rm run
package box

import (
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/view"
)

const version = 1

// Box is a named, lasting place for one project. It need not exist yet.
type Box struct {
	*Project
	Name   policy.BoxName
	Policy *policy.Policy
	// Path is the box's directory, which holds its log.
	Path string
	// Notify tells the user, in one line, something that they did not ask.
	Notify func(line string)
	// Progress, if set, hears how a slow copy is going, and (0, 0) at its end.
	Progress func(files int, bytes int64)
	// Waiting, if set, hears what a run or a session waits for, until done is
	// called. None of its commands is running meanwhile.
	Waiting func(what string) (done func())

	// Insists says that flags ask for this very policy. Without it, a run that
	// joins takes the one that the box has. SetsIdle says the same of warm.idle.
	Insists, SetsIdle bool
	// Guarded says that the box is for a harness on the host; see Contain.
	Guarded bool
	from    string // that harness
	// Delegation is set by a server that runs commands for a model.
	Delegation *Delegation

	// OwnVolumes gives the box volumes that no other has, and that go with it. A
	// throwaway box then starts from nothing: with empty volumes, and no setup done.
	OwnVolumes bool

	secrets func(name string) (string, error) // see RememberSecrets
	task    policy.Task                       // see UseTask
	stderr  io.Writer                         // for what a keeper's setup steps write during `cordon up`

	// data holds all but the log. It is Path, except in a throwaway run.
	data string
}

// manifest is box.json.
type manifest struct {
	Version int    `json:"version"`
	Project string `json:"project"` // escaped as a URL's path is, since it may not be UTF-8
}

// Box returns the box that a policy names.
func (p *Project) Box(pol *policy.Policy, notify func(string)) *Box {
	view.Shun(p.Root, pol.Write)
	path := filepath.Join(p.boxesDir(), string(pol.Box))
	return &Box{Project: p, Name: pol.Box, Policy: pol, Path: path, Notify: notify, data: path}
}

// Exists reports whether the box has been made. The error is for one that has
// been, and cannot be used.
func (b *Box) Exists() (bool, error) {
	m, err := readManifest(b.Path)
	if errors.Is(err, os.ErrNotExist) {
		if _, err := os.Lstat(filepath.Join(b.Path, journal.LogFile)); errors.Is(err, os.ErrNotExist) {
			return false, nil
		}
		m, err = readManifest(b.Path) // another run may have just made both
	}
	switch {
	case err != nil:
		return true, b.damaged(err)
	case m.Version > version:
		return true, fault.New("box %s was made by a newer cordon (format %d; this one reads %d)", b.Name, m.Version, version).Hint("upgrade cordon")
	case m.Project != b.Root:
		return true, b.damaged(errors.New("it belongs to " + m.Project))
	}
	return true, nil
}

func readManifest(dir string) (m manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "box.json"))
	if err != nil {
		return m, err
	}
	if err = json.Unmarshal(data, &m); err == nil {
		m.Project, err = url.PathUnescape(m.Project)
	}
	if err != nil || m.Version < 1 {
		return m, errors.New("its box.json cannot be read")
	}
	return m, nil
}

func (b *Box) damaged(cause error) error {
	return fault.New("box %s is damaged: %w", b.Name, cause).
		Hint("its files are in %s\nuse another box with --box NAME, or give this one up with `%s`", b.Path, b.forcedRemoval())
}

// create makes the box if it is not there.
func (b *Box) create() error {
	if err := MakeState(b.Host); err != nil {
		return fault.New("cannot use the state directory %s: %w", b.Host.State, err)
	}
	if exists, err := b.Exists(); exists {
		return err
	}
	data, err := json.Marshal(manifest{version, (&url.URL{Path: b.Root}).EscapedPath()})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.Path, 0o700); err != nil {
		return err
	}
	return fsx.Replace(filepath.Join(b.Path, "box.json"), append(data, '\n'), 0o600)
}

// Changes opens the box's pending file changes.
func (b *Box) Changes() (*change.Store, error) {
	return change.Open(change.Config{Dir: filepath.Join(b.data, "changes"), Project: b.Root, Repo: b.Repo, Hold: b.Policy.Hold})
}

// Commits opens the box's pending git work.
func (b *Box) Commits(changes *change.Store) *commits.Store {
	return commits.Open(commits.Config{Dir: filepath.Join(b.data, "commits"), Box: string(b.Name), Repo: b.Repo, Layer: b.gitLayer(changes.Upper()), Live: changes.IsLive()})
}

func ownerOf(info os.FileInfo) int {
	if st, ok := info.Sys().(*sys.Stat); ok {
		return int(st.Uid)
	}
	return -1
}
