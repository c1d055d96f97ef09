// Package view decides what a box sees: its mounts and its environment. It
// reads the host and changes nothing; the guest carries the result out.
package view

import (
	"path/filepath"
	"strings"

	"cordon/internal/git"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Host is what a view needs to know of the machine and the user. Paths are
// absolute and free of links.
type Host struct {
	Home     string
	Self     string // the cordon binary
	State    string // cordon's own directories, which no box may see
	Config   string
	UID, GID int
	Environ  []string
}

// Getenv returns one of the host's variables.
func (h Host) Getenv(name string) string {
	value, _ := h.lookupEnv(name)
	return value
}

func (h Host) lookupEnv(name string) (string, bool) {
	for _, entry := range h.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Spec is what a view is made from.
type Spec struct {
	Host    Host
	Mounts  mountinfo.Table // the host's
	Policy  *policy.Policy
	Project string
	Repo    *git.Repo // nil without git
	Dir     string    // the working directory
	// Workspace shows the project, and its git directory if that is elsewhere.
	Workspace []wire.Mount
	Hidden    []string // see Hidden
	Extra     Extra
	Volumes   []Volume
	// Home and Caches are the box's own directories on the host.
	Home, Caches string
	// NoOverlay lists the targets at which the kernel has refused an overlay.
	NoOverlay []string
	// Flat is nil if the backend has mounts.
	Flat *Flat
}

// Entry is a mount and the reason for it.
type Entry struct {
	wire.Mount
	Why string
	// shows is the host's path whose content appears at the target, if any.
	shows string
}

// View is what a box sees.
type View struct {
	Entries  []Entry // parents before children
	Env      []string
	Path     string // the value of PATH in Env
	Shell    string
	Hostname string
	Warnings []string
	Far      bool // the box is on another machine, and Entries has only its project

	// Flat is nil for a view with mounts. Files then go in its Own folder, and
	// InHome in the box's home.
	Flat   *Flat
	Files  []wire.File
	InHome []Link

	// These variables lie under and over those that a run asks for.
	fixed, forced map[string]string
}

// Shows reports whether the box sees the host's path in its own place.
func (v *View) Shows(path string) bool { return (&builder{entries: v.Entries}).visible(path) }

// Mounts returns the view as the guest takes it.
func (v *View) Mounts() []wire.Mount {
	mounts := make([]wire.Mount, len(v.Entries))
	for i, e := range v.Entries {
		mounts[i] = e.Mount
	}
	return mounts
}

// builder collects entries in any order.
type builder struct {
	Spec
	lookups
	entries []Entry
	secrets []string // paths of the host to mask wherever they show
	visited map[string]bool
}

// Build works out the view.
func Build(s Spec) (*View, error) {
	b := &builder{Spec: s, lookups: lookups{}, visited: map[string]bool{}}
	v := &View{Hostname: hostname(s.Policy.Box), Flat: s.Flat}
	b.system()
	b.own()
	for _, m := range s.Workspace {
		b.add("project", m, m.Target)
	}
	if err := b.widen(); err != nil {
		return nil, err
	}
	var err error
	if v.Path, err = b.devShell(b.toolchains()); err != nil {
		return nil, err
	}
	v.Warnings = b.virtualEnvs(v.Path)
	if err := b.volumes(); err != nil {
		return nil, err
	}
	b.caches()
	if err := b.extra(); err != nil {
		return nil, err
	}
	v.Env = b.environment(v)
	b.etc(v)
	b.policyFiles()
	b.locateSecrets()
	if err := b.narrow(); err != nil {
		return nil, err
	}
	if err := b.checkVolumes(); err != nil {
		return nil, err
	}
	if v.Entries = parentsFirst(b.entries); s.Flat != nil {
		return v, b.flatten(v)
	}
	return v, nil
}

func hostname(box policy.BoxName) string {
	name := "cordon-" + strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(string(box)))
	return strings.TrimRight(name[:min(len(name), 63)], "-")
}

func (b *builder) add(why string, m wire.Mount, shows string) {
	b.entries = append(b.entries, Entry{m, why, shows})
}

// bind shows a path of the host in its own place.
func (b *builder) bind(why, path string, writable bool) {
	b.add(why, wire.Mount{Kind: wire.Bind, Target: path, Source: path, Writable: writable}, path)
}

// holder returns the entry that is on top at path. It is the zero Entry where
// there is only the box's bare root.
func (b *builder) holder(path string) (top Entry) {
	for i := range b.entries {
		if e := &b.entries[i]; len(e.Target) >= len(top.Target) && Within(path, e.Target) && e.Kind != wire.Link && e.Kind != wire.Pin {
			top = *e
		}
	}
	return top
}

// visible reports whether the box sees the host's path in its own place.
func (b *builder) visible(path string) bool {
	top := b.holder(path)
	return top.shows != "" && top.shows == top.Target
}

// Within reports whether path is dir or lies beneath it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// inHome places a path of a table, which is absolute or starts from the home.
func (b *builder) inHome(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(b.Host.Home, path)
}

// located returns the directory that a variable names, else the usual one.
func (b *builder) located(variable, usual string) string {
	if dir, _, _ := strings.Cut(b.Host.Getenv(variable), ":"); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return b.inHome(usual)
}
