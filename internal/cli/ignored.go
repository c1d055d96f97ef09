package cli

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/change"
)

// noteIgnored points to what a command has passed over. Without it a build seems
// to have made nothing, and a broken node_modules outlasts a discard unseen.
func (a *app) noteIgnored(b *box.Box, set *change.Set, verb, command string) {
	const mostNamed = 3
	paths := set.PassedOver()
	if len(paths) == 0 {
		return
	}
	slices.SortStableFunc(paths, func(p, q string) int { return cmp.Compare(strings.Count(p, "/"), strings.Count(q, "/")) })
	named := strings.Join(paths[:min(len(paths), mostNamed)], ", ")
	if len(paths) > mostNamed {
		named += ", ..."
	}
	a.notef("git-ignored paths stay as the box left them (%s); to %s them: cordon %s%s --ignored", named, verb, command, a.inBox(b))
}
