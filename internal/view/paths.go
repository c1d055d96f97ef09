package view

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

// SharedMemory holds POSIX semaphores too. A flat view has none of its own, so it
// may be given the host's.
const SharedMemory = "/dev/shm"

// widen adds what --read and --write name.
func (b *builder) widen() error {
	for _, path := range b.Policy.Read {
		if err := b.share("--read", path, false); err != nil {
			return err
		}
	}
	for _, path := range b.Policy.Write {
		if err := b.share("--write", path, true); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) share(flag, path string, writable bool) error {
	t, ok := b.follow(path)
	switch {
	case !ok:
		return fault.Usage("%s %s: there is no such file or directory, or you may not reach it", flag, path).Hint("make it first, or leave it out")
	case kernelPath(t.real) && (b.Flat == nil || t.real != SharedMemory):
		return fault.Usage("%s %s: a box has its own /proc, /sys, /dev and /run", flag, path).Hint("name a narrower path")
	case Within(t.real, b.Host.State) || Within(t.real, b.Host.Config):
		return fault.Usage("%s %s: no box may see cordon's own state or configuration", flag, path)
	case writable && (Within(b.Host.State, t.real) || Within(b.Host.Config, t.real)):
		return fault.Usage("%s %s: it holds cordon's own state or configuration", flag, path).Hint("name a narrower path")
	case t.real == b.Project, writable && Within(b.Project, t.real):
		return fault.Usage("%s %s: it holds the project", flag, path).Hint("choose what becomes of the project with --workspace, and name a narrower path")
	}
	// A repository or an earlier run may plant a link where a setting expects a
	// directory.
	for _, link := range t.links {
		if place := holding(link.Target, b.untrusted()); place != "" && !Within(t.real, place) {
			return fault.Usage("%s %s: the link %s lies in %s, which is not trusted, and leads out of it, to %s", flag, path, link.Target, place, t.real).
				Hint("name that place itself if you mean it")
		}
	}
	if writable || t.real != "/etc" { // that one is there already, with the box's own files in it
		b.bind(flag, t.real, writable)
	}
	b.retrace(flag, t)
	return nil
}

func (b *builder) untrusted() []string { return untrusted(b.Project, b.Policy.Write) }

// untrusted returns the places whose content a repository or a box chooses.
func untrusted(project string, write []string) []string {
	places := []string{project}
	for _, path := range write {
		if t, ok := follow(path); ok {
			places = append(places, t.real)
		}
	}
	return places
}

// holding returns the first of places that path is within, or "".
func holding(path string, places []string) string {
	for _, place := range places {
		if Within(path, place) {
			return place
		}
	}
	return ""
}

// Exposed returns the project or the writable path in which a file lies, or a
// link on the way to it. It returns "" if no box can change what path leads to.
func Exposed(path, project string, write []string) string {
	t, ok := follow(path)
	if !ok {
		return ""
	}
	places := untrusted(project, write)
	for _, link := range t.links {
		if place := holding(link.Target, places); place != "" {
			return place
		}
	}
	return holding(t.real, places)
}

// Hidden resolves the paths and patterns of --hide to the real paths that they
// cover now. It also returns the ones that cover nothing.
func Hidden(patterns []string, project string) (paths, unmatched []string, err error) {
	for _, pattern := range patterns {
		matches := []string{pattern}
		if !exists(pattern) {
			// The project's own name is never a pattern.
			glob := pattern
			if rest, ok := strings.CutPrefix(pattern, project+"/"); ok {
				glob = literalGlob(project) + "/" + rest
			}
			if matches, err = filepath.Glob(glob); err != nil || strings.Contains(glob, "**") {
				return nil, nil, fault.Usage("--hide %s: cannot read this pattern", pattern).
					Hint("a pattern may use *, ? and [a-z] within one name, as in '*/.env', and no **")
			}
		}
		before := len(paths)
		for _, match := range matches {
			if t, ok := follow(match); ok {
				paths = append(paths, t.real)
			}
		}
		if len(paths) == before {
			unmatched = append(unmatched, pattern)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), unmatched, nil
}

// literalGlob returns the pattern that matches path alone.
func literalGlob(path string) string {
	if !strings.ContainsAny(path, `\*?[`) {
		return path
	}
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

func (b *builder) isHidden(path string) bool {
	return slices.ContainsFunc(b.Hidden, func(hidden string) bool { return Within(path, hidden) })
}

// narrow takes hidden paths, secrets and cordon's own directories out of view.
func (b *builder) narrow() error {
	if b.isHidden(b.Dir) {
		return fault.Usage("--hide covers the working directory, %s", b.Dir).Hint("hide a narrower path")
	}
	b.entries = slices.DeleteFunc(b.entries, func(e Entry) bool { return e.shows != "" && b.isHidden(e.shows) })
	shown := slices.Clone(b.entries)
	for _, path := range b.Hidden {
		b.mask("hidden", path, shown)
	}
	for _, path := range append(b.secrets, b.Host.State, b.Host.Config) {
		// What the user names outright is theirs to show.
		if !slices.Contains(b.Policy.Read, path) {
			b.mask("secret", path, shown)
		}
	}
	return nil
}

// mask covers a path of the host in each place where it shows.
func (b *builder) mask(why, path string, shown []Entry) {
	for _, e := range shown {
		if e.shows == "" || !Within(path, e.shows) {
			continue
		}
		target := e.Target + strings.TrimPrefix(path, e.shows)
		if top := b.holder(target); top.Target != e.Target || top.Kind == wire.Mask {
			continue
		}
		b.add(why, wire.Mount{Kind: wire.Mask, Target: target}, "")
		if e.Kind == wire.Bind && e.Writable {
			b.pin(filepath.Dir(target), e.Target)
		}
	}
}

// pin fixes the directories from dir up to the mount at top.
func (b *builder) pin(dir, top string) {
	for ; len(dir) > len(top) && !b.visited["pin "+dir]; dir = filepath.Dir(dir) {
		b.visited["pin "+dir] = true
		b.add("holds a masked path", wire.Mount{Kind: wire.Pin, Target: dir}, "")
	}
}
