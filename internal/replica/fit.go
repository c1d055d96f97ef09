package replica

import (
	"context"
	"fmt"
	"os"

	"cordon/internal/fsx"
	"cordon/internal/text"
)

// glance is how many entries Unfit looks at.
const glance = 64

// Unfit says why an overlay could not change the entries at the top of lower,
// or returns "". It looks at no more than 64 of them; Survey does the rest.
func Unfit(lower string) (reason string) { return caller().unfit(lower) }

// Survey is Unfit for the whole tree, as far as it can be read.
func Survey(ctx context.Context, lower string) (reason string, err error) {
	dir, err := fsx.Open(lower)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return caller().survey(ctx, dir, place{})
}

// user is whom a box runs as.
type user struct{ uid, gid int }

func caller() user { return user{os.Geteuid(), os.Getegid()} }

// objection says why the entry does not suit an overlay. A user's box maps one
// uid and one gid, and cannot copy up what has another. Root's maps them all,
// but has no capability with which to write to another owner's files.
func (u user) objection(path string, st fsx.Stat) string {
	whose := ""
	switch {
	case !carried(st.Kind):
		return ""
	case int(st.UID) != u.uid:
		whose = "user"
	case int(st.GID) != u.gid && u.uid != 0:
		whose = "group"
	default:
		return ""
	}
	return fmt.Sprintf("%s belongs to another %s", text.Shell(path), whose)
}

func (u user) unfit(lower string) string {
	dir, err := fsx.Open(lower)
	if err != nil {
		return "" // whichever workspace is tried will report it
	}
	defer dir.Close()
	f, err := os.Open(lower)
	if err != nil {
		return ""
	}
	defer f.Close()
	names, _ := f.Readdirnames(glance)
	for _, name := range names {
		st, _ := dir.Lstat(name)
		if reason := u.objection(name, st); reason != "" {
			return reason
		}
	}
	return ""
}

func (u user) survey(ctx context.Context, dir *fsx.Dir, at place) (string, error) {
	entries, _ := dir.List()
	for _, e := range entries {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		child := at.child(e.Name)
		st, _ := dir.Lstat(e.Name)
		if reason := u.objection(child.path, st); reason != "" {
			return reason, nil
		}
		if st.Kind != fsx.Directory || child.depth > maxDepth {
			continue
		}
		sub, _ := dir.Sub(e.Name)
		reason, err := u.survey(ctx, sub, child)
		if sub.Close(); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}
