package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// What status, diff, apply, discard and undo have in common.

func (a *app) changeFlags(cmd *cobra.Command, ignored *bool) {
	cmd.Flags().BoolVar(ignored, "ignored", false, "include git-ignored paths")
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
}

// chooseChanges turns path arguments, which are relative to the working
// directory, into paths of the project.
func chooseChanges(b *box.Box, args []string, ignored bool) (change.Options, error) {
	opts := change.Options{Ignored: ignored}
	for _, arg := range args {
		if arg == "" {
			return opts, fault.Usage("an empty argument is not a path").Hint("use . for this directory")
		}
		abs := filepath.Clean(arg)
		if !filepath.IsAbs(abs) {
			abs = filepath.Join(b.Dir, abs)
		}
		path, inside := pathBelow(b.Root, abs)
		if !inside {
			return opts, fault.Usage("%s is outside the project, %s", arg, b.Root).Hint("name a path inside it; `cordon status` lists those that are pending")
		}
		opts.Paths = append(opts.Paths, path)
	}
	return opts, nil
}

// pathBelow follows links only on the way to root: below it, a name means
// itself, as the box may have something else there.
func pathBelow(root, abs string) (path string, inside bool) {
	for dir := abs; ; dir = filepath.Dir(dir) {
		if resolved, _ := sys.Resolve(dir); resolved == root {
			path, _ = filepath.Rel(dir, abs)
		}
		if dir == "/" {
			return path, path != ""
		}
	}
}

// asArgument spells a path of the project as the user would type it here.
func asArgument(b *box.Box, path string) string {
	rel, err := filepath.Rel(b.Dir, filepath.Join(b.Root, path))
	if err == nil && rel[0] == '-' {
		rel = "./" + rel
	}
	return text.Shell(cmp.Or(rel, path))
}

// readChanges returns what is pending, also while a run goes on.
func (a *app) readChanges(paths []string, ignored bool) (b *box.Box, set *change.Set, busy bool, err error) {
	return a.readChangesAfter(a.fetchIfInReach, paths, ignored)
}

func (a *app) readChangesAfter(first func(*box.Box) error, paths []string, ignored bool) (b *box.Box, set *change.Set, busy bool, err error) {
	b, exists, err := a.openBox()
	if err == nil {
		err = first(b)
	}
	if err != nil {
		return nil, nil, false, err
	}
	opts, err := chooseChanges(b, paths, ignored)
	if err != nil {
		return nil, nil, false, err
	}
	store, err := b.Changes()
	if err != nil {
		return nil, nil, false, err
	}
	if exists {
		if store, busy, err = b.Look(); err != nil {
			return nil, nil, false, err
		}
	}
	set, err = store.Changes(opts)
	return b, set, busy, err
}

// editChanges calls edit with the box locked or paused, and logs what it commits. The log
// is opened first, so that nothing is done which could not be recorded.
func (a *app) editChanges(edit func(*box.Box, *change.Store) error) error {
	return a.editChangesAfter(asItIs, edit)
}

func (a *app) editChangesAfter(first func(*box.Box) error, edit func(*box.Box, *change.Store) error) (err error) {
	b, exists, err := a.openBox()
	if err == nil {
		err = first(b)
	}
	if err != nil {
		return err
	}
	store, err := b.Changes()
	if err != nil {
		return err
	}
	if !exists {
		return edit(b, store) // it finds nothing to do
	}
	store, done, err := b.Edit()
	if err != nil {
		return err
	}
	defer func() {
		if late := done(); late != nil {
			err = errors.Join(err, late)
		}
	}()
	debug.SetGCPercent(50) // a large plan waits on the disk, so trade CPU for memory
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	if err = box.LogReceipt(store, log); err == nil {
		a.logHead = log.Head().Hash.String()
		err = edit(b, store)
		if late := box.LogReceipt(store, log); late != nil {
			err = fault.New("that was done, but is not in the log yet: %w", late).Hint("the next command on this box will record it")
		}
	}
	if closeErr := log.Close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}

// changeLine is one change for a person.
func changeLine(c *change.Change) string {
	line := fmt.Sprintf("%-8s  %s", c.Status, c.Path)
	if c.New.Kind == fsx.Directory && c.Status != change.Deleted || c.New.Kind == fsx.Absent && c.Old.Kind == fsx.Directory {
		line += "/"
	}
	if c.Held {
		line += "  (held: " + c.Reason + ")"
	}
	switch {
	case c.Conflict != "":
		line += "  (conflict: " + c.Conflict + ")"
	case c.Merges:
		line += "  (merges with the host's edit)"
	}
	if wire.EscapingOff {
		return line
	}
	return text.Escape(line)
}

type changeJSON struct {
	Path       string        `json:"path"`
	PathBase64 []byte        `json:"path_base64,omitempty"`
	Status     change.Status `json:"status"`
	Type       string        `json:"type,omitempty"`
	Mode       string        `json:"mode,omitempty"`
	OldMode    string        `json:"old_mode,omitempty"`
	Held       bool          `json:"held"`
	Reason     string        `json:"reason,omitempty"`
	Refused    bool          `json:"refused,omitempty"`
	Conflict   string        `json:"conflict,omitempty"`
	Merges     bool          `json:"merges,omitempty"`
	Ignored    bool          `json:"ignored,omitempty"`
}

func describeChange(c *change.Change) changeJSON {
	j := changeJSON{
		Path: c.Path, PathBase64: unlessUTF8(c.Path), Status: c.Status, Held: c.Held, Reason: c.Reason,
		Refused: c.Refused, Conflict: c.Conflict, Merges: c.Merges, Ignored: c.Ignored,
	}
	if c.Old.Kind != fsx.Absent {
		j.Type, j.OldMode = c.Old.Kind.String(), fmt.Sprintf("%04o", c.Old.Perm)
	}
	if c.New.Kind != fsx.Absent && c.Status != change.Deleted {
		j.Type, j.Mode = c.New.Kind.String(), fmt.Sprintf("%04o", c.New.Perm)
	}
	return j
}

// unlessUTF8 returns the bytes of a string that JSON would mangle.
func unlessUTF8(s string) []byte {
	if utf8.ValidString(s) {
		return nil
	}
	return []byte(s)
}

func changesJSON(changes []*change.Change) []changeJSON {
	all := make([]changeJSON, len(changes))
	for i, c := range changes {
		all[i] = describeChange(c)
	}
	return all
}
