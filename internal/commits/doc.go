// Package commits looks after what an agent does with git in a box.
//
// The box's git directory is copy-on-write. What git writes there lands in the
// layer, an overlayfs upper directory, which is hostile data: the host's git
// never opens it. After a run, [Store.End] reads the layer's refs, has a fresh
// sandbox bundle the objects that the host lacks, and checks those into a
// quarantine. From then on the quarantine and the record are the truth, and
// the layer can be rebuilt from them. The real repository is not written to
// before the user applies.
//
// A store's folder holds:
//
//	base         "1 COMMIT REF\n": the host's HEAD that the box last followed.
//	             1 is the version. COMMIT or REF may be empty.
//	work.jsonl   the record: a list in the format of package stored, named
//	             "commits", with one item for each path that commits touch
//	objects/ID/  a quarantine: a git object directory that borrows from the
//	             host's. ID stands for the project or for one submodule.
//	doing/       an apply or discard under way. Its intent.jsonl, a list named
//	             "intent", says what to do to the host's refs once the files'
//	             transaction with the same tag is complete. The layer, base,
//	             record and quarantines move here when they are cleared.
//	             A mounted layer keeps its directories, and its files go to
//	             layer-files/, under the same paths.
//	done/        the same folder afterwards, for undo
//	undoing/     the same folder during an undo
package commits
