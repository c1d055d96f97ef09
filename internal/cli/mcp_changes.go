package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/fault"
	"cordon/internal/mcp"
	"cordon/internal/view"
)

// A direct box holds no changes, so these scripts ask the project itself. They
// run in the box, since a box has written what git would read.
const (
	directPrelude = `export GIT_OPTIONAL_LOCKS=0 GIT_LITERAL_PATHSPECS=1
since=$1; shift
if [ ! -e .git ]; then
	echo "This is no git repository, so there is nothing to compare with. Files written since the server started, by anyone:"
	[ $# -gt 0 ] || set -- .
	exec find "$@" ! -type d -newermt "@$since"
fi
`
	directStatus = directPrelude + `echo "git status, which covers everyone's uncommitted work:"
exec git -c color.status=false status --short --branch`

	directDiff = directPrelude + `echo "Uncommitted work, by anyone, against HEAD:"
base=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null) || exit
diff="git diff --no-color --no-ext-diff --no-textconv $format"
$diff "$base" -- "$@" || exit
git ls-files -z --others --exclude-standard -- "$@" | xargs -0 -r -n 1 $diff --no-index -- /dev/null
exit 0`
)

// lookTimeout bounds those scripts, since a repository can make git hang.
const lookTimeout = time.Minute

// Status implements mcp.Box.
func (s *served) Status(ctx context.Context, out io.Writer) error {
	b, err := s.open(".", s.note)
	if err != nil {
		return err
	}
	if !s.direct {
		fmt.Fprintf(out, "workspace: %s; the project itself is unchanged until the user applies\n", b.Policy.Workspace)
		return s.look(ctx, b, out, func(a *app) error { return a.status(nil, false) })
	}
	fmt.Fprintf(out, "box %s, workspace: direct; commands write straight to %s, and nothing waits for review\n", b.Name, b.Root)
	return s.lookInBox(ctx, directStatus, nil, out)
}

// Diff implements mcp.Box.
func (s *served) Diff(ctx context.Context, paths []string, stat bool, out io.Writer) error {
	b, err := s.open(".", s.note)
	if err != nil {
		return err
	}
	chosen, err := chooseChanges(b, paths, false)
	if err != nil {
		return err
	}
	if !s.direct {
		return s.look(ctx, b, out, func(a *app) error { return a.diffForModel(paths, stat) })
	}
	for i, path := range chosen.Paths {
		chosen.Paths[i] = "./" + path
	}
	format := "format=--patch\n"
	if stat {
		format = "format=--numstat\n"
	}
	return s.lookInBox(ctx, format+directDiff, chosen.Paths, out)
}

func (s *served) lookInBox(ctx context.Context, script string, args []string, out io.Writer) error {
	argv := append([]string{"/bin/sh", "-c", script, "sh", strconv.FormatInt(s.since.Unix()-1, 10)}, args...)
	c := mcp.Command{Within: lookTimeout, Note: func(line string) { fmt.Fprintln(out, "cordon:", line) }}
	end, err := s.runArgv(ctx, argv, c, out)
	if err == nil && end.Code != 0 {
		err = fault.New("looking at the project failed with status %d", end.Code).Hint("%s", end.Reason)
	}
	return err
}

// look passes on what one of cordon's own reports prints.
func (s *served) look(ctx context.Context, b *box.Box, out io.Writer, report func(*app) error) error {
	s.looking.Lock()
	defer s.looking.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return b.Redacted(ctx, out, func(f *os.File) error {
		defer context.AfterFunc(ctx, func() { _ = f.Close() })()
		return report(s.writingTo(f))
	})
}

// diffForModel is diff without the hidden paths: a patch quotes the host's side
// of a file, and a change may date from before the path was hidden.
func (a *app) diffForModel(paths []string, stat bool) error {
	b, set, busy, err := a.readChanges(paths, false)
	if err != nil {
		return err
	}
	defer set.Close()
	hidden, _, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return err
	}
	all := len(set.Changes)
	set.Changes = slices.DeleteFunc(set.Changes, func(c *change.Change) bool {
		return slices.ContainsFunc(hidden, func(path string) bool { return view.Within(filepath.Join(b.Root, c.Path), path) })
	})
	if all > len(set.Changes) {
		a.note("changes to hidden paths are left out")
	}
	d := &differ{app: a, set: set, files: patch.Files(set, true), terminal: true} // which puts warnings among the lines
	d.format = patch.Format{SHA256: b.PatchFormat().SHA256, Brief: true}
	if d.work, err = readWork(b, busy); err != nil {
		return err
	}
	for _, line := range workLines(d.work, set) {
		a.note(line)
	}
	write, out := d.writePatch, bufio.NewWriter(a.stdout)
	switch {
	case len(set.Changes) == 0:
		a.note("no changes to files")
		return nil
	case stat:
		write = d.writeStat
	}
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}
