package fsx_test

import (
	"bytes"
	"os"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *fsx.Dir {
	t.Helper()
	dir, err := fsx.Open(path)
	must(t, err)
	t.Cleanup(dir.Close)
	return dir
}

func TestRemoveAllTakesAnyDepthAndMode(t *testing.T) {
	outside, top := t.TempDir(), t.TempDir()+"/top"
	must(t, os.WriteFile(outside+"/f", nil, 0o600))
	must(t, os.Mkdir(top, 0o700))
	dir, err := fsx.Open(top)
	must(t, err)
	for range 3000 { // longer than any path, and deeper than the usual limit on descriptors
		must(t, dir.Symlink(outside, "link"))
		must(t, dir.Mkdir("deep"))
		sub, err := dir.Sub("deep")
		must(t, err)
		must(t, dir.Chmod(".", 0))
		dir.Close()
		dir = sub
	}
	dir.Close()
	must(t, fsx.RemoveAll(top))
	must(t, fsx.RemoveAll(top+"/missing"))
	if _, err := os.Lstat(top); !os.IsNotExist(err) {
		t.Errorf("the tree is still there: %v", err)
	}
	_, err = os.Stat(outside + "/f")
	must(t, err)
}

func TestATreeStaysInsideAndNeverBlocks(t *testing.T) {
	outside, top := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(outside+"/f", []byte("secret"), 0o600))
	must(t, os.Symlink(outside, top+"/link"))
	must(t, unix.Mkfifo(top+"/fifo", 0o600))
	tree := fsx.NewTree(open(t, top))
	defer tree.Reset()
	for _, path := range []string{"link/f", "fifo", "fifo/f", "../f"} {
		if _, err := tree.Open(path); err == nil {
			t.Errorf("opened %s", path)
		}
	}
	if tree.Chmod("link", 0) == nil {
		t.Error("changed a mode through a link")
	}
	if target, err := tree.Root().ReadFile("link", 4096); string(target) != outside {
		t.Errorf("the link reads as %q, %v", target, err)
	}
}

func TestHolesAndZerosAreTheSame(t *testing.T) {
	const size = 1 << 20
	top := t.TempDir()
	dir := open(t, top)
	var contents []*fsx.Content
	sums := map[string]bool{}
	for i, at := range [][]int{{}, {0}, {65535}, {65536}, {size - 1}, {0, 500_000}, {500_000}} {
		dense := make([]byte, size)
		for _, offset := range at {
			dense[offset] = 1
		}
		name := string(rune('a' + i))
		f, err := dir.Create(name)
		must(t, err)
		must(t, fsx.Bytes(dense).CopyTo(f))
		must(t, f.Close())
		sparse, err := dir.Open(name)
		must(t, err)
		defer sparse.Close()
		got, err := sparse.ReadAll()
		must(t, err)
		sum, err := sparse.Sum()
		must(t, err)
		same, err := sparse.Equal(fsx.Bytes(dense))
		must(t, err)
		if !bytes.Equal(got, dense) || !same || sum != fsx.Sum(dense) || sums[sum] {
			t.Errorf("ones at %v: the copy or its sum is wrong", at)
		}
		for _, other := range contents {
			forth, _ := sparse.Equal(other)
			if back, _ := other.Equal(sparse); forth || back {
				t.Errorf("ones at %v: equal to another", at)
			}
		}
		contents, sums[sum] = append(contents, sparse), true
	}
}
