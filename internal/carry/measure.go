package carry

import (
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// checkSize refuses a push whose files come to more than MaxProject, before any is sent.
func (r *receiver) checkSize() error {
	most := r.store.MaxProject
	if most == 0 {
		return nil
	}
	sizes := map[hash]int64{"": 0} // none is over most+1, so no sum overflows
	var sizeOf func(h hash, depth int) int64
	sizeOf = func(h hash, depth int) int64 {
		size, known := sizes[h]
		if known || depth > maxDepth {
			return size
		}
		entries, _ := r.nodes.list(h) // a plan that needs a missing one has failed
		for _, e := range entries {
			if e.kind == fsx.Directory {
				e.size = sizeOf(e.hash, depth+1)
			}
			size += min(e.size, most+1-size)
		}
		sizes[h] = size
		return size
	}
	var total int64
	for _, root := range r.push.Roots {
		if total += sizeOf(root, 0); total > most {
			return fault.New("the project is over the cap of %s there", text.Size(most)).Hint("hide or ignore large files, or have the cap raised")
		}
	}
	return nil
}
