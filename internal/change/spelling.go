package change

import (
	"slices"
	"strings"

	"cordon/internal/fsx"
)

// Where a volume reads several spellings as one name, what is hidden or held under
// one spelling must not be reached by another.

const respelled = "the project spells this name another way, and its file system takes the two for one"

// mayBeWithin is within for any spelling of the two paths.
func mayBeWithin(p, dir string) bool { return within(canonical(p), canonical(dir)) }

// spelledAs reports whether the host's directory lists a name that a look-up has
// found in it.
func (dir *node) spelledAs(host *fsx.Dir, name string) bool {
	if dir.hostNames == nil {
		dir.hostNames, _ = host.List() // what cannot be listed cannot be vouched for
	}
	_, found := slices.BinarySearchFunc(dir.hostNames, name, func(e fsx.Entry, name string) int { return strings.Compare(e.Name, name) })
	return found
}
