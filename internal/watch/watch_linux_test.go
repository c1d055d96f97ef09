package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("x"), 0o644))
}

// watching returns a watcher that has caught up with a tree of the given files.
func watching(t *testing.T, files ...string) (*Watcher, string) {
	root := t.TempDir()
	for _, name := range files {
		write(t, root+"/"+name)
	}
	w := Start(time.Now().UnixNano(), root)
	t.Cleanup(w.Close)
	drains(t, w, root)
	return w, root
}

func drains(t *testing.T, w *Watcher, root string, names ...string) Changes {
	t.Helper()
	c := w.Drain(patience)
	if !c.Complete {
		t.Fatalf("the watcher does not vouch: %s", w.Blind())
	}
	for _, name := range names {
		if !slices.Contains(c.Paths, root+"/"+name) {
			t.Fatalf("%s is not among the %d paths", name, len(c.Paths))
		}
	}
	return c
}

func TestAFinishedChangeIsInTheNextDrain(t *testing.T) {
	w, root := watching(t, "d/edited", "d/removed", "d/renamed", "d/mode", "d/read")
	write(t, root+"/d/edited")
	must(t, os.Remove(root+"/d/removed"))
	must(t, os.Rename(root+"/d/renamed", root+"/to"))
	must(t, os.Chmod(root+"/d/mode", 0o600))
	write(t, root+"/new/deep/file")
	drains(t, w, root, "d/edited", "d/removed", "d/renamed", "to", "d/mode", "new", "new/deep/file")

	_, err := os.ReadFile(root + "/d/read")
	must(t, err)
	if c := drains(t, w, root); len(c.Paths) > 0 {
		t.Fatalf("nothing has changed, yet: %q", c.Paths)
	}
	write(t, root+"/new/deep/file")
	<-w.Changed()
	drains(t, w, root, "new/deep/file")
}

func TestMovedDirectoriesAreWatchedWhereTheyAre(t *testing.T) {
	w, root := watching(t, "a/b/file", "leaves/file")
	outside := t.TempDir()
	must(t, os.Rename(root+"/a", root+"/z"))
	must(t, os.Rename(root+"/leaves", outside+"/left"))
	drains(t, w, root, "a", "z", "z/b/file", "leaves")
	write(t, root+"/z/b/file")
	write(t, outside+"/left/file")
	if c := drains(t, w, root); !slices.Equal(c.Paths, []string{root + "/z/b/file"}) {
		t.Fatalf("got %q", c.Paths)
	}
}

func TestWhatChangedBeforeTheWatchesIsFound(t *testing.T) {
	root, since := t.TempDir(), time.Now().UnixNano()
	write(t, root+"/d/early")
	w := Start(since, root)
	defer w.Close()
	if c := drains(t, w, root, "d/early"); !c.Walked {
		t.Fatal("a walk cannot vouch for removals")
	}
}

func TestAWalkMakesUpForAnOverflow(t *testing.T) {
	data, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	size, err := strconv.Atoi(strings.TrimSpace(string(data)))
	must(t, err)
	w, root := watching(t, "0", "1", "d/late")
	w.mu.Lock()
	for i := range size + 1 {
		must(t, os.Chmod(fmt.Sprint(root, "/", i%2), 0o600))
	}
	write(t, root+"/d/late")
	write(t, root+"/new/file")
	w.mu.Unlock()
	drains(t, w, root, "d/late", "new/file")
	write(t, root+"/new/later")
	drains(t, w, root, "new/later")
}

func TestPastTheLimitItWalksAndDoesNotVouch(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/a/b/c/file")
	w := start(time.Now().UnixNano(), []string{root}, 2)
	defer w.Close()
	if c := w.Drain(patience); c.Complete || !strings.Contains(w.Blind(), "max_user_watches") {
		t.Fatalf("complete: %v, blind: %q", c.Complete, w.Blind())
	}
	write(t, root+"/a/b/c/later")
	written, found := time.Now().UnixNano(), false
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		c := w.Drain(0)
		if found = found || slices.Contains(c.Paths, root+"/a/b/c/later"); c.Until > written {
			break
		}
	}
	if !found {
		t.Fatal("no walk reported the file")
	}
}
