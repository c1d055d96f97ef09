package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/box"
	"cordon/internal/fence"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// newHeldJSON is a held path that appeared while a guarded box was at work.
type newHeldJSON struct {
	journal.Held
	Time time.Time `json:"time"`
	Run  string    `json:"run,omitempty"`
}

// newHeld lists those that the host has neither removed nor changed since.
func (a *app) newHeld(b *box.Box, last *journal.Run) []newHeldJSON {
	list := []newHeldJSON{}
	if last == nil || last.Start.Workspace != string(policy.Direct) {
		return list
	}
	records, err := journal.LastHeld(b.Path, fence.MostPaths)
	if err != nil {
		a.notef("cannot read the log (%v); see `cordon verify%s`", err, a.inBox(b))
	}
	seen := map[string]bool{}
	for _, r := range records {
		h, _ := r.Event.(journal.Held)
		path := h.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(b.Root, path)
		}
		// A record's time is rounded down.
		if st, _ := fsx.Lstat(path); !seen[path] && st.Kind != fsx.Absent && st.Ctime <= r.Time.Add(time.Millisecond).UnixNano() {
			list = append(list, newHeldJSON{h, r.Time, r.Run})
		}
		seen[path] = true
	}
	slices.SortFunc(list, func(x, y newHeldJSON) int { return strings.Compare(x.Path, y.Path) })
	return list
}

func printNewHeld(out io.Writer, list []newHeldJSON) {
	if len(list) > 0 {
		fmt.Fprintf(out, "%s in the project, to review:\n", text.Count(len(list), "new held path"))
	}
	for _, h := range list {
		fmt.Fprintf(out, "  %s (%s; %s)\n", text.Escape(h.Path), text.Escape(h.Reason), ago(h.Time))
	}
}
