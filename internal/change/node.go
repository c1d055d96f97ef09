package change

import (
	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// node is one path that the upper directory holds or hides, as the box, the
// host and the base have it.
type node struct {
	path   string
	parent *node
	upper  fsx.Stat // Absent for a path that is deleted because a parent is
	host   fsx.Stat
	base   base
	mode   uint32  // the upper entry's true mode
	saved  []byte  // the base's content, if only the snapshot had it
	old    *record // never nil
	since  int64   // the start of the run that first touched the path
	change *Change // nil unless the path is listed

	conflict string
	refused  string // why the path can never be applied

	ignored    bool
	skipped    bool // ignored, and not looked into
	unreadable bool // on the host, it or a directory above it
	masked     bool // an artefact of hiding the path
	opaque     bool
	hides      bool        // the host's entries below it do not show through
	differs    bool        // applying it would change the host
	merges     bool        // the host has changed it too
	hostNames  []fsx.Entry // read only for spelledAs
	blocked    bool        // the conflict is with a directory above it
	unlike     bool        // its content was compared with the base's, and is not the same

	entries int // in the upper directory
	live    int // those of them that the box can see
	staying int // entries of the host's directory that the box has not deleted
	below   int // listed changes below it

	picked   bool // for an apply or a discard
	picks    int  // picked changes below it
	removed  bool // it leaves the upper directory
	reopened bool // a deleted directory that comes back in part
}

func isLeaf(k fsx.Kind) bool { return k == fsx.File || k == fsx.Link }

// kind returns what the box sees at the path.
func (n *node) kind() fsx.Kind {
	if n.upper.Kind == fsx.Whiteout {
		return fsx.Absent
	}
	return n.upper.Kind
}

func (n *node) perm() uint32 { return n.mode & 0o777 }

// pending reports whether there is a listed change at or below the path.
func (n *node) pending() bool { return n.change != nil || n.below > 0 }

// spent reports whether nothing at or below the path will be pending once the
// picked changes are gone.
func (n *node) spent() bool { return (n.picked || n.change == nil) && n.picks == n.below }

// record returns what to remember of the path, its base included.
func (n *node) record() *record {
	r := &record{
		Path: stored.Path(n.path), Based: true, Base: n.base,
		Dir: n.upper.Kind == fsx.Directory, Covered: n.hides && n.upper.Kind != fsx.Directory,
	}
	if n.base.Kind == fsx.Directory {
		r.Base.Stat = fsx.Stat{Kind: fsx.Directory, Mode: n.base.Mode}
	}
	if n.unlike {
		r.Differs = n.upper.Ctime
	}
	return r
}
