package replica

import (
	"errors"
	"slices"

	"cordon/internal/fsx"
)

var errRespelled = errors.New("this volume takes it for a name that the project has, so it keeps the project's spelling")

// dropRespelled is for a volume that reads several spellings as one name. If the box
// has put README where the project has readme, both lead to one entry, which is
// harvested under the project's spelling alone. So a hidden path stays hidden.
func (h *harvester) dropRespelled(names []string, s site, n *node) ([]string, error) {
	if n == nil {
		return names, nil
	}
	listed, err := fsx.Names(s.tree)
	if err != nil {
		return nil, err
	}
	spellings := map[uint64][]string{} // by the inode that an unlisted name leads to
	for _, was := range n.children {
		if _, found := slices.BinarySearch(listed, was.name); !found {
			if st, _ := s.tree.Lstat(was.name); st.Kind != fsx.Absent {
				spellings[st.Ino] = []string{}
			}
		}
	}
	if len(spellings) == 0 {
		return names, nil
	}
	for _, name := range listed {
		if st, _ := s.tree.Lstat(name); n.child(name) == nil && spellings[st.Ino] != nil {
			spellings[st.Ino] = append(spellings[st.Ino], name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		// Among hard links the other spelling cannot be told. All are kept, and
		// package change refuses that one.
		st, _ := s.tree.Lstat(name)
		drop := slices.Equal(spellings[st.Ino], []string{name})
		if drop {
			h.skip(s.child(name).path, errRespelled)
		}
		return drop
	}), nil
}
