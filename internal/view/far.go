package view

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// ShutFile lies beside the Own folder of a flat view, and is not granted.
const ShutFile = "shut"

// Description is all that a supervisor has to say in the view of a box on another
// machine. Its paths are places in the box, and never read on that machine.
type Description struct {
	Box      string
	Home     string
	Layers   []string // the project, and a git directory outside it
	Writable bool
	// PolicyFile, if set, is a file of the project that is to be read-only.
	PolicyFile string
	Files      []wire.File // beneath wire.OwnDir, by absolute path
	Listen     []string
	NoOverlay  []string
}

// Afar works out the supervisor's side of such a view. Arrive completes it.
func Afar(s Spec) (*View, Description, error) {
	b := &builder{Spec: s, lookups: lookups{}, visited: map[string]bool{}}
	v := &View{Hostname: hostname(s.Policy.Box), Path: BinDir + ":" + usualPath, Flat: s.Flat, Far: true}
	d := Description{Box: string(s.Policy.Box), Home: s.Host.Home, Writable: s.Policy.Workspace != policy.ReadOnly, NoOverlay: s.NoOverlay}
	if b.isHidden(s.Dir) {
		return nil, d, fault.Usage("--hide covers the working directory, %s", s.Dir).Hint("hide a narrower path")
	}
	b.own()
	files := s.Extra.Files
	for _, e := range b.entries {
		if e.Kind == wire.Text {
			d.Files = append(d.Files, wire.File{Path: e.Target, Data: string(e.Data)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		d.Files = append(d.Files, wire.File{Path: name, Data: string(files[name])})
	}
	b.entries = nil
	for _, m := range s.Workspace {
		d.Layers = append(d.Layers, m.Target)
		m.Kind = wire.Overlay
		b.add("project, without what is hidden or ignored; all else is the far side's", m, "")
	}
	if Within(s.Policy.ProjectFile, s.Project) {
		d.PolicyFile = s.Policy.ProjectFile
	}
	if s.Extra.DevShell != nil {
		v.Warnings = append(v.Warnings, "the project's Nix dev shell is not used: the box has the far side's toolchains")
	}
	v.Entries = b.entries
	// The host's variables would lead to its toolchains.
	b.Host.Environ, b.Extra.DevShell, b.entries = []string{"USER=" + b.userName()}, nil, nil
	b.environment(v)
	v.refresh(s.Host, s.Dir, s.Policy.Env)
	return v, d, nil
}

// machineVariables are those of cordon's own that only the far side can know.
func machineVariables() []string { return []string{"PATH", "SHELL", "USER", "LOGNAME", "TAR_OPTIONS"} }

// Arrive takes in what the far side says of its system. The other arguments are as
// for Environment.
func (v *View) Arrive(far Image, h Host, dir string, more []policy.Variable) {
	for _, name := range slices.Concat(machineVariables(), pointers[:]) {
		if v.fixed[name] = Getenv(far.Env, name); v.fixed[name] == "" {
			delete(v.fixed, name)
		}
	}
	v.refresh(h, dir, more)
}

// ForClient works out the far side of the view: this machine's system and
// toolchains, and nothing of its user's. Of s it takes Host, Mounts, Home, Flat, the
// policy's limits, Hidden, and the sources in Workspace.
func ForClient(s Spec, d Description) (*View, Image, error) {
	if err := d.check(s.Flat); err != nil {
		return nil, Image{}, err
	}
	p := *s.Policy
	p.Box, s.Policy, s.NoOverlay = policy.BoxName(d.Box), &p, d.NoOverlay
	const nowhere = "/nonexistent" // since every path is within ""
	s.Host.Home, s.Host.State, s.Host.Config, s.Project = cmp.Or(s.Host.Home, nowhere), cmp.Or(s.Host.State, nowhere), cmp.Or(s.Host.Config, nowhere), nowhere
	b := &builder{Spec: s, lookups: lookups{}, visited: map[string]bool{}}
	v := &View{Hostname: hostname(p.Box), Flat: s.Flat}
	if s.Flat == nil {
		b.Project = d.Layers[0]
	}
	image := b.machine(v)
	if err := b.placeClient(d); err != nil {
		return nil, Image{}, err
	}
	b.etc(v)
	if v.Entries = parentsFirst(b.entries); s.Flat != nil {
		return v, image, b.flatten(v)
	}
	return v, image, nil
}

// machine shows the system and the toolchains, before anything of the client's is in the view.
func (b *builder) machine(v *View) (image Image) {
	private := slices.DeleteFunc(append([]string{b.Host.Home, b.Host.State, b.Host.Config}, b.Hidden...), func(dir string) bool { return len(dir) < 2 })
	isPrivate := func(path string) bool {
		return slices.ContainsFunc(private, func(dir string) bool { return Within(path, dir) })
	}
	dirs := slices.DeleteFunc(filepath.SplitList(b.Host.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || isPrivate(dir) })
	b.Host.Environ, b.Hidden = append([]string{"PATH=" + strings.Join(dirs, ":")}, b.Host.Environ...), private
	b.system()
	v.Path = b.toolchains()
	b.environment(v)
	b.entries = slices.DeleteFunc(b.entries, func(e Entry) bool { return isPrivate(e.Target) })
	shown := slices.Clone(b.entries)
	for _, path := range append(b.secrets, private...) {
		b.mask("secret", path, shown)
	}
	for _, name := range slices.Concat(machineVariables(), pointers[:]) {
		if value := v.fixed[name]; value != "" {
			image.Env = append(image.Env, name+"="+value)
		}
	}
	return image
}

// placeClient adds the box's own places, and the client's files.
func (b *builder) placeClient(d Description) error {
	if b.Flat == nil {
		for _, target := range append([]string{d.Home}, d.Layers...) {
			if b.visible(target) || slices.ContainsFunc(b.entries, func(e Entry) bool {
				return (e.Kind == wire.Link || e.Kind == wire.Mask) && Within(target, e.Target)
			}) {
				return fault.Usage("the box cannot have %+q at that path: this machine's system or a toolchain is there", target).Hint("move the project, or set HOME")
			}
			b.entries = slices.DeleteFunc(b.entries, func(e Entry) bool { return Within(e.Target, target) })
		}
		b.Host.Home = d.Home
	}
	b.add("the box's own", wire.Mount{Kind: wire.Proc, Target: "/proc"}, "")
	b.add("the box's own", wire.Mount{Kind: wire.Dev, Target: "/dev"}, "")
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm", socketDir} {
		b.scratch("the box's own", dir)
	}
	b.add("cordon", wire.Mount{Kind: wire.Bind, Target: BinDir + "/cordon", Source: b.Host.Self}, "")
	place := func(why, target string, m wire.Mount) {
		if m.Target = target; b.Flat != nil {
			m.Target = m.Source
		}
		b.add(why, m, "")
	}
	place("the box's home", d.Home, wire.Mount{Kind: wire.Bind, Source: b.Home, Writable: true, Private: true})
	for i, m := range b.Workspace {
		m.Writable = d.Writable
		place("project", d.Layers[i], m)
	}
	if d.PolicyFile != "" && b.Flat == nil {
		b.add("the project's policy", wire.Mount{Kind: wire.Frozen, Target: d.PolicyFile}, "")
	}
	for _, f := range d.Files {
		b.text("made for this run", f.Path, []byte(f.Data))
	}
	return nil
}

func (d Description) check(flat *Flat) error {
	const most = 256
	plain := func(p string) bool {
		return path.IsAbs(p) && path.Clean(p) == p && len(p) > 1 && len(p) < 1024 && !strings.ContainsAny(p, "\x00\n")
	}
	refuse := func(what, value string) error {
		return fault.Usage("a box on another machine cannot have %s %+.200q", what, value)
	}
	var name policy.BoxName
	if name.UnmarshalText([]byte(d.Box)) != nil || len(d.Layers) == 0 || max(len(d.Files), len(d.Listen), len(d.NoOverlay)) > most {
		return refuse("the description of box", d.Box)
	}
	for _, target := range append([]string{d.Home}, d.Layers...) {
		if flat == nil && (!plain(target) || IsSystem(target) || Within(target, wire.OwnDir)) {
			return refuse("its home or project at", target)
		}
	}
	if d.PolicyFile != "" && flat == nil && (!plain(d.PolicyFile) || !Within(d.PolicyFile, d.Layers[0])) {
		return refuse("its policy at", d.PolicyFile)
	}
	for _, f := range d.Files {
		if !plain(f.Path) || !strings.HasPrefix(f.Path, wire.OwnDir+"/") || Within(f.Path, BinDir) || Within(f.Path, socketDir) {
			return refuse("a file at", f.Path)
		}
	}
	for _, address := range d.Listen {
		at, _ := netip.ParseAddrPort(address)
		abstract := flat == nil && strings.HasPrefix(address, "@")
		if !at.Addr().IsLoopback() && !abstract && (!plain(address) || path.Dir(address) != flat.Inside(socketDir)) {
			return refuse("a listener at", cmp.Or(address, "nowhere"))
		}
	}
	return nil
}
