package view

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

// OwnVariable names, in a flat view, the folder that stands for wire.OwnDir.
const OwnVariable = "CORDON_DIR"

// ChannelAt is the socket of package inside in a flat view, where an abstract
// one would be the whole host's.
const ChannelAt = socketDir + "/inside"

// Flat says where things are for a box that has no mounts: each is a real folder
// of the host. A nil Flat is a view with mounts, in which nothing has moved.
type Flat struct {
	// Own stands for wire.OwnDir. Its path needs no quoting anywhere.
	Own       string
	Tmp, Home string
	// Copies are those of the project, and of a git directory outside it.
	Copies []Copy
}

// Copy is a folder of the host, and the one that a box works in instead.
type Copy struct{ Of, At string }

// Link stands in the box's home for what a mount would show there.
type Link struct {
	Name, To string
	Volume   bool // it is at no other path that the box knows
}

// Inside returns the path by which a box knows one of the host's, or one beneath
// wire.OwnDir. With Outside, it is the only translation between the two.
func (f *Flat) Inside(path string) string {
	if f == nil {
		return path
	}
	for _, c := range append([]Copy{{wire.OwnDir, f.Own}}, f.Copies...) {
		if Within(path, c.Of) {
			return c.At + path[len(c.Of):]
		}
	}
	return path
}

// Outside returns the host's path that one in a copy stands for.
func (f *Flat) Outside(path string) string {
	if f == nil {
		return path
	}
	for _, c := range f.Copies {
		if Within(path, c.At) {
			return c.Of + path[len(c.At):]
		}
	}
	return path
}

// respell is Inside for cordon's own texts, which may name its files anywhere.
func (f *Flat) respell(text string) string {
	return strings.ReplaceAll(text, wire.OwnDir+"/", f.Own+"/")
}

// flatEnv points the variables that cordon sets at the box's folders.
func (b *builder) flatEnv(v *View) {
	for name, value := range v.fixed {
		places := filepath.SplitList(value)
		for i, place := range places {
			places[i] = b.Flat.Inside(place)
		}
		v.fixed[name] = strings.Join(places, string(filepath.ListSeparator))
	}
	v.fixed["HOME"], v.fixed["TMPDIR"] = b.Flat.Home, b.Flat.Tmp
	if !onMac { // glibc is to ask over TCP, and without the host's search list
		v.fixed["RES_OPTIONS"], v.fixed["LOCALDOMAIN"] = "use-vc ndots:1", "."
	}
	if _, ok := b.Extra.Files[KnownHostsAt]; ok { // ssh goes by /etc/passwd, and not by HOME
		v.fixed["GIT_SSH_COMMAND"] = "ssh -F /dev/null -o UserKnownHostsFile=" + b.Flat.Inside(KnownHostsAt)
	}
	v.forced = map[string]string{OwnVariable: b.Flat.Own}
	for name, value := range b.Extra.Env {
		v.forced[name] = b.Flat.respell(value)
	}
}

// flatten turns the mounts into what a box can be given without them: grants,
// denials, and files and links that the supervisor makes.
func (b *builder) flatten(v *View) error {
	var flat []Entry
	grant := func(why, path string, writable bool) {
		flat = append(flat, Entry{wire.Mount{Kind: wire.Bind, Target: path, Source: path, Writable: writable}, why, path})
	}
	var denied []Entry
	for _, e := range b.entries {
		moved := b.Flat.Inside(e.Target) != e.Target
		switch {
		case e.Kind == wire.Text:
			v.Files = append(v.Files, wire.File{Path: e.Target[len(wire.OwnDir)+1:], Data: b.Flat.respell(string(e.Data))})
		case e.Kind == wire.Mask && moved:
			if !b.isHidden(e.Target) && exists(e.Target) { // else it is not in the copy
				return b.cannotFlatten("%s holds credentials, and would be copied with the project", e.Target).Hint("add --hide %s", e.Target)
			}
		case e.Kind == wire.Mask:
			denied = append(denied, e)
		case e.Kind == wire.Bind && e.Source == e.Target && moved:
			return b.cannotFlatten("%s %s: it lies in the project, of which the box has a copy", e.Why, e.Target).
				Hint("leave it out and apply the changes, or use --backend native")
		case e.Kind == wire.Bind && e.Source == e.Target:
			flat = append(flat, e)
			v.linkInHome(b.Host.Home, e.Target)
		case e.Kind == wire.Link:
			v.linkInHome(b.Host.Home, e.Target)
		case e.Kind == wire.Bind && slices.ContainsFunc(b.Volumes, func(vol Volume) bool { return vol.why() == e.Why }):
			grant(e.Why, e.Source, true)
			v.InHome = append(v.InHome, Link{strings.TrimPrefix(e.Target, b.Host.Home+"/"), e.Source, true})
		case e.Kind == wire.Bind:
			grant(e.Why, e.Source, e.Writable)
			flat[len(flat)-1].Private = e.Private
			fallthrough
		case e.Kind == wire.Scratch:
			// What such a mount would cover must not show through a grant above it.
			if top := b.holder(e.Target); top.Why == e.Why && !Within(e.Target, wire.OwnDir) {
				denied = append(denied, Entry{Mount: wire.Mount{Kind: wire.Mask, Target: e.Target}, Why: "the host's own"})
			}
		}
	}
	b.entries = flat
	if top := b.holder(b.Flat.Own); top.Writable {
		return b.cannotFlatten("%s %s: cordon's own files for the box are in it", top.Why, top.Target).Hint("name a narrower path")
	} else if top.Kind == wire.Bind && !Within(b.Flat.Own, b.Host.State) {
		return b.cannotFlatten("%s %s: the temporary files of your other boxes are in it", top.Why, top.Target).
			Hint("name a narrower path, or give XDG_STATE_HOME a short, plain one, so that they are kept there")
	}
	for _, e := range denied {
		switch top := b.holder(e.Target); {
		case top.Kind != wire.Bind:
		case !top.Writable:
			b.entries = append(b.entries, e)
		case exists(e.Target): // the box could rename the folders on the way to it
			return b.cannotFlatten("%s %s: %s lies in it, and must stay out of the box", top.Why, top.Target, e.Target).
				Hint("name a narrower path, or use --backend native")
		}
	}
	flat = b.entries
	grant("cordon's own files", b.Flat.Own, false)
	grant("the box's own", b.Flat.Tmp, true)
	v.Entries = parentsFirst(flat)
	return nil
}

func (b *builder) cannotFlatten(format string, args ...any) *fault.Error {
	return fault.Usage("the %s backend has no mounts, so it refuses this: "+format, append([]any{b.Policy.Backend}, args...)...)
}

// linkInHome has what is shown of the user's home turn up in the box's too, since
// tools look for their installs there.
func (v *View) linkInHome(home, path string) {
	name, ok := strings.CutPrefix(path, home+"/")
	if ok && !slices.ContainsFunc(v.InHome, func(above Link) bool { return Within(name, above.Name) }) {
		v.InHome = append(v.InHome, Link{Name: name, To: path})
	}
}

// parentsFirst sorts entries. Among equals the later one stays later, and so ends up on top.
func parentsFirst(entries []Entry) []Entry {
	slices.SortStableFunc(entries, func(x, y Entry) int {
		return cmp.Compare(strings.Count(x.Target, "/"), strings.Count(y.Target, "/"))
	})
	return entries
}
