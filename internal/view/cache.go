package view

import (
	"path/filepath"
	"strings"

	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// packageCaches hold downloaded packages. Build caches are not among them:
// those hold the code of the user's other projects.
var packageCaches = [...]struct {
	manager
	below string
}{
	{manager{"GOMODCACHE", "go/pkg/mod"}, ""},
	{manager{"GOPATH", "go"}, "pkg/mod"},
	{manager{"npm_config_cache", ".npm"}, "_cacache"},
	{manager{"XDG_DATA_HOME", ".local/share"}, "pnpm/store"},
	{manager{"XDG_CACHE_HOME", ".cache"}, "yarn"},
	{manager{"", ".yarn/berry"}, "cache"},
	{manager{"BUN_INSTALL", ".bun"}, "install/cache"},
	{manager{"XDG_CACHE_HOME", ".cache"}, "pip"},
	{manager{"XDG_CACHE_HOME", ".cache"}, "uv"},
	{manager{"XDG_CACHE_HOME", ".cache"}, "ms-playwright"},
	{manager{"CARGO_HOME", ".cargo"}, "registry"},
	{manager{"CARGO_HOME", ".cargo"}, "git"},
	{manager{"", ".m2"}, "repository"},
	{manager{"GRADLE_USER_HOME", ".gradle"}, "caches/modules-2"},
	{manager{"GRADLE_USER_HOME", ".gradle"}, "wrapper"},
}

// caches lays each of the host's package caches under a private layer. In the
// box it is in its usual place, wherever the host keeps it.
func (b *builder) caches() {
	for _, c := range packageCaches {
		if c.below == "" && b.Host.Getenv(c.variable) == "" {
			continue // a later row has the rule for when it is not set
		}
		usual := filepath.Join(c.usual, c.below)
		target := b.inHome(usual)
		t, ok := b.follow(filepath.Join(b.located(c.variable, c.usual), c.below))
		if !ok || !t.isDir || b.boxWrites(t) || b.tooWide(t.real) || !b.owns(t.real) ||
			!b.mayOverlay(t.real, target) || !b.holder(target).Private {
			continue
		}
		own := filepath.Join(b.Caches, strings.ReplaceAll(strings.TrimPrefix(usual, "."), "/", "-"))
		b.add("package cache", wire.Mount{
			Kind: wire.Overlay, Target: target, Source: t.real, Writable: true, Upper: own + "/upper", Work: own + "/work",
		}, t.real)
	}
}

// owns reports whether the box could write to a copy of dir.
func (b *builder) owns(dir string) bool {
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && int(st.Uid) == b.Host.UID && (int(st.Gid) == b.Host.GID || b.Host.UID == 0)
}
