//go:build linux

package e2e

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"cordon/internal/box"
	"cordon/internal/console"
	"cordon/internal/policy"
	"cordon/internal/view"
)

func TestJoinFromAnotherPartOfCordon(t *testing.T) {
	t.Parallel()
	w := newWorld(t, os.Geteuid(), os.Getegid())
	project, err := box.FindProject(view.Host{Home: w.home, State: w.state, Self: binDir + "/cordon", Environ: w.env}, w.project)
	must(t, err)
	p, err := policy.Merge(project.Root, w.home)
	must(t, err)
	b := project.Box(p, func(line string) { t.Log(line) })
	var out strings.Builder
	streams := console.Streams{In: strings.NewReader("in"), Out: &out, Err: os.Stderr}
	if _, err := b.Join(t.Context(), []string{"true"}, streams); !errors.Is(err, box.ErrNotLive) {
		t.Fatal(err)
	}

	t.Cleanup(func() { w.cordon("down").ok() })
	for _, want := range []bool{true, false} {
		if started, err := b.Up(nil, os.Stderr); err != nil || started != want {
			t.Fatalf("started: %v, %v", started, err)
		}
	}
	result, err := b.Join(t.Context(), []string{"sh", "-c", "tee file; exit 3"}, streams)
	if err != nil || result.Code != 3 || out.String() != "in" || result.Pending.Count() != 1 {
		t.Fatalf("%+v, %q, %v", result, out.String(), err)
	}

	mark := w.path("mark")
	w.write(mark, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := b.Join(ctx, []string{"sh", "-c", detach(mark) + "exec sleep 1000"}, console.Streams{Out: &out, Err: os.Stderr})
		ended <- err
	}()
	w.awaitMarked(mark, true)
	if cancel(); !errors.Is(<-ended, context.Canceled) {
		t.Error("the run was not cancelled")
	}
	w.awaitMarked(mark, false)
}
