package view

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/git"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// BinDir holds cordon itself inside a box.
const BinDir = wire.OwnDir + "/bin"

const (
	gitConfigAt   = wire.OwnDir + "/gitconfig"
	gitExcludesAt = wire.OwnDir + "/gitignore"
)

var (
	// systemDirs hold programs and their data, which every user may read.
	systemDirs = [...]string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store",
		"/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/dpkg",
		"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
	}
	// guardedDirs also hold files that only root may read.
	guardedDirs = [...]string{"/etc", "/opt", "/usr/local/etc"}
	// sourceDirs are where people keep projects side by side.
	sourceDirs = [...]string{"/opt", "/usr/src", "/usr/local/src"}
	// systemSecrets may be readable by all, or by one of the user's groups.
	systemSecrets = [...]string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab",
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt",
		"/etc/environment", "/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf", "/etc/netrc",
		"/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/nix/netrc",
		"/etc/docker", "/etc/kubernetes", "/etc/rancher", "/etc/wireguard", "/etc/openvpn",
		"/etc/NetworkManager/system-connections", "/usr/etc/npmrc", "/usr/local/etc/npmrc",
	}
)

func (b *builder) system() {
	for _, dir := range systemDirs {
		b.systemDir(dir)
	}
	if onMac {
		b.macSystem("")
	}
	for _, dir := range sourceDirs {
		if Within(b.Project, dir) && b.visible(dir) {
			b.scratch("covers the project's siblings", dir)
		}
	}
	for _, dir := range guardedDirs {
		t, ok := b.follow(dir)
		siblings := slices.Contains(sourceDirs[:], dir) && Within(b.Project, t.real)
		if ok && !siblings && t.real != "/" {
			b.guarded(t.real)
			b.retrace("system", t)
		}
	}
	for _, path := range systemSecrets {
		// Root's box reads no more than anyone may; see guarded.
		if info, err := os.Stat(path); err == nil && info.Size() > 0 && (info.Mode()&0o004 != 0 || b.Host.UID != 0 && unix.Access(path, unix.R_OK) == nil) {
			b.secrets = append(b.secrets, path)
		}
	}
}

func (b *builder) systemDir(dir string) {
	if t, ok := b.follow(dir); ok && t.real != "/" {
		if !b.visible(t.real) {
			b.bind("system", t.real, false)
		}
		b.retrace("system", t)
	}
}

// guarded shows a directory without the files that only root may read. /etc is
// an overlay for every user, because a file mounted over one of the host's
// falls off when the host replaces that file.
func (b *builder) guarded(dir string) {
	root := b.Host.UID == 0
	if (root || dir == "/etc") && b.mayOverlay(dir, dir) {
		b.add("system", wire.Mount{Kind: wire.Public, Target: dir, Source: dir}, dir)
		return
	}
	if !b.visible(dir) {
		b.bind("system", dir, false)
	}
	if root {
		b.secrets = append(b.secrets, privateFiles(dir)...)
	}
}

// mayOverlay reports whether an overlay is worth asking for. Without root the
// kernel refuses one whose lower layer has a mount in it.
func (b *builder) mayOverlay(source, target string) bool {
	return b.Flat == nil && b.Mounts.Beneath(source) == "" && !slices.Contains(b.NoOverlay, target)
}

// privateFiles lists what others may not read beneath dir.
func privateFiles(dir string) (private []string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() == fs.ModeSymlink {
			return nil //nolint:nilerr // what the supervisor cannot read, the box cannot either
		}
		if info, err := d.Info(); err == nil && info.Size() > 0 && (info.Mode()&0o004 == 0 || d.IsDir() && info.Mode()&0o001 == 0) {
			private = append(private, path)
			if d.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return private
}

// own adds the places that belong to the box.
func (b *builder) own() {
	b.add("the box's own", wire.Mount{Kind: wire.Proc, Target: "/proc"}, "")
	b.add("the box's own", wire.Mount{Kind: wire.Dev, Target: "/dev"}, "")
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		b.scratch("the box's own", dir)
	}
	b.add("the box's home", wire.Mount{Kind: wire.Bind, Target: b.Host.Home, Source: b.Home, Writable: true, Private: true}, "")
	if t, ok := b.follow(b.Host.Getenv("HOME")); ok && t.real == b.Host.Home {
		b.retrace("the box's home", t)
	}
	b.add("cordon", wire.Mount{Kind: wire.Bind, Target: BinDir + "/cordon", Source: b.Host.Self}, "")

	config, excludes := git.BoxConfig(b.Repo, b.Host.Home, b.Host.Getenv, gitExcludesAt)
	b.text("git identity", gitConfigAt, config)
	if len(excludes) > 0 {
		b.text("git's ignore rules", gitExcludesAt, excludes)
	}
}

func (b *builder) scratch(why, dir string) {
	b.add(why, wire.Mount{Kind: wire.Scratch, Target: dir, Writable: true, Size: int64(b.Policy.Limits.Tmp)}, "")
}

func (b *builder) text(why, path string, data []byte) {
	b.add(why, wire.Mount{Kind: wire.Text, Target: path, Data: data}, "")
}

// kernelPath reports whether path is in a file system that the box has its
// own of, or must not have.
func kernelPath(path string) bool {
	top, _, _ := strings.Cut(path[1:], "/")
	return top == "proc" || top == "sys" || top == "dev" && !strings.HasPrefix(path, "/dev/shm/") || Within(wire.OwnDir, path)
}

// IsSystem reports whether a project at dir would cover something that every
// box needs, or would be a place that all of the host's programs share.
func IsSystem(dir string) bool {
	if onMac { // where /etc, /tmp and /var really are
		dir = cmp.Or(strings.TrimPrefix(dir, "/private"), "/var")
	}
	return kernelPath(dir) || slices.Contains([]string{"/usr", "/usr/bin", "/usr/lib", "/etc", "/var", "/tmp", "/var/tmp"}, dir)
}
