package view

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

const (
	// usualPath is for an image that sets none.
	usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// pathKeeper carries PATH past a login shell's /etc/profile, which may reset it.
	pathKeeper = "CORDON_PATH"
)

// OverImage works out the view of a box whose system is an image's. Of the host it
// has only the project and what the policy names. Adopt completes it.
func OverImage(s Spec) (*View, error) {
	b := &builder{Spec: s, lookups: lookups{}, visited: map[string]bool{}}
	v := &View{Hostname: hostname(s.Policy.Box), Path: BinDir + ":" + usualPath}
	b.own()
	for _, m := range s.Workspace {
		b.add("project", m, m.Target)
	}
	for _, step := range []func() error{b.spareProject, b.widen, b.volumes, b.extra, b.placeLinks} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if s.Extra.DevShell != nil {
		v.Warnings = append(v.Warnings, "the project's Nix dev shell is not used: the image is this box's toolchain")
	}
	b.imageEtc(v)
	b.policyFiles()
	if err := cmp.Or(b.narrow(), b.checkVolumes()); err != nil {
		return nil, err
	}
	// The host's variables would lead to its toolchains.
	plain := &builder{Spec: s, lookups: lookups{}, visited: map[string]bool{}}
	plain.Host.Environ, plain.Extra.DevShell = []string{"USER=" + b.userName()}, nil
	plain.environment(v)
	v.refresh(s.Host, s.Dir, s.Policy.Env)
	v.Entries = parentsFirst(b.entries)
	return v, nil
}

// spareProject refuses a way to write to the real project.
func (b *builder) spareProject() error {
	for _, path := range b.Policy.Write {
		if t, ok := b.follow(path); ok && Within(t.real, b.Project) {
			return fault.Usage("--write %s: it lies in the project, which a container never writes to", path).Hint("leave it out, and take the changes with `cordon apply`")
		}
	}
	return nil
}

// placeLinks keeps the links that can be made: an image is read-only.
func (b *builder) placeLinks() error {
	own := func(path string) bool {
		top := b.holder(path)
		return top.Private || top.Kind == wire.Scratch
	}
	for _, e := range slices.Clone(b.entries) {
		switch dir := filepath.Dir(e.Target); {
		case e.Kind != wire.Link || !Within(e.Source, socketDir) || own(e.Target):
		case Within(dir, "/run"):
			b.scratch("holds a --host-socket", dir)
		default:
			return fault.Usage("--host-socket %s: an image is read-only there", e.Target).Hint("have its server listen beneath /run, /tmp or your home, or use --host-port")
		}
	}
	unmade := map[string]bool{}
	for _, e := range b.entries {
		unmade[e.Target] = e.Kind == wire.Link && !own(e.Target)
	}
	b.entries = slices.DeleteFunc(b.entries, func(e Entry) bool { return e.Kind == wire.Link && unmade[e.Target] })
	return nil
}

func (b *builder) imageEtc(v *View) {
	for _, f := range append(ownEtc(v), wire.File{Path: profileScript, Data: `export PATH="${` + pathKeeper + `:-$PATH}"` + "\n"}) {
		b.text("describes the box", "/etc/"+f.Path, []byte(f.Data))
	}
}

// Image is what a started container says of itself.
type Image struct {
	Env   []string
	Shell string
	Root  bool // its processes have the id 0
}

// Adopt lays an image's variables beneath cordon's own, and takes its PATH. The
// other arguments are as for Environment.
func (v *View) Adopt(image Image, h Host, dir string, more []policy.Variable) {
	for _, entry := range image.Env {
		name, value, _ := strings.Cut(entry, "=")
		// An engine sets these, and may take the proxies from the host.
		engines := slices.Contains([]string{"", "TERM", "HOSTNAME", "PWD"}, name) || strings.HasSuffix(strings.ToLower(name), "_proxy")
		if _, own := v.fixed[name]; !own && !engines {
			v.fixed[name] = value
		}
	}
	v.fixed["PATH"], v.fixed["SHELL"] = BinDir+":"+cmp.Or(Getenv(image.Env, "PATH"), usualPath), image.Shell
	if image.Root {
		v.fixed["TAR_OPTIONS"] = noSameOwner
	}
	v.refresh(h, dir, more)
	v.fixed[pathKeeper] = v.Path
	v.refresh(h, dir, more)
}

func (v *View) refresh(h Host, dir string, more []policy.Variable) {
	v.Env = v.Environment(h, dir, more)
	v.Path, v.Shell = Getenv(v.Env, "PATH"), Getenv(v.Env, "SHELL")
}
