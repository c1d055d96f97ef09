package replica

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/testenv"
)

func (r *rig) mountOverlay(upper string) (string, func()) {
	work := filepath.Join(r.Lower, "../work"+filepath.Base(upper))
	r.must(os.MkdirAll(work, 0o700))
	return testenv.Mount(r.TB, "overlay", fmt.Sprintf("userxattr,index=off,lowerdir=%s,upperdir=%s,workdir=%s", r.Lower, upper, work))
}

// operations draws file operations on a few names, so that they often collide.
// One that fails, fails in both workspaces.
func operations(seed, round uint64, count int, hardLinks bool) func(root string) {
	return func(root string) {
		random := rand.New(rand.NewPCG(seed, round))
		path := func() string {
			p := root
			for range 1 + random.IntN(3) {
				p += "/" + []string{"a", "b", "c \xff\n"}[random.IntN(3)]
			}
			return p
		}
		for i := range count {
			p, q, data := path(), path(), fmt.Appendf(nil, "%d.%d", round, i)
			switch random.IntN(12) {
			case 0, 1, 2:
				_ = os.MkdirAll(filepath.Dir(p), 0o755)
				_ = os.WriteFile(p, data, 0o644)
			case 3:
				_ = os.RemoveAll(p)
			case 4:
				_, _ = os.RemoveAll(p), os.MkdirAll(filepath.Join(p, filepath.Base(q)), 0o755)
			case 5:
				_, _ = os.RemoveAll(p), os.WriteFile(p, data, 0o600)
			case 6, 7:
				_ = move(p, q)
			case 8:
				_ = os.Symlink("/nowhere/"+string(data), p)
			case 9:
				_ = os.Chmod(p, []os.FileMode{0o700, 0o751, 0o755}[random.IntN(3)])
			case 10:
				_ = os.Truncate(p, 1)
			case 11:
				if hardLinks {
					_ = os.Link(p, q)
				}
			}
		}
	}
}

// move is rename, done entry by entry where an overlay refuses a directory.
func move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	err = errors.Join(err, os.Mkdir(to, 0o700), os.Chmod(to, info.Mode()))
	for _, e := range entries {
		err = errors.Join(err, move(from+"/"+e.Name(), to+"/"+e.Name()))
	}
	return errors.Join(err, os.Remove(from))
}

func TestSameChangesAsAnOverlay(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t, "")
			operations(seed, 99, 40, false)(r.Lower)
			project := r.snapshot(r.Lower)
			control := filepath.Join(r.Lower, "../control")
			r.must(os.Mkdir(control, 0o755))
			// Half the boxes switch workspace between runs, which may part hard links.
			switching := seed%2 == 1 && !fsx.Portable
			for round := range uint64(4) {
				work := operations(seed, round, 15, !switching)
				merged, unmount := r.mountOverlay(control)
				before := r.snapshot(merged)
				work(merged)
				want := r.snapshot(merged)
				unmount()

				if switching && round%2 == seed/2%2 {
					merged, unmount = r.mountOverlay(r.Upper)
					work(merged)
					unmount()
					continue
				}
				tree := r.sync()
				r.wantSame("the copy", r.snapshot(tree), before)
				work(tree)
				r.must(Harvest(r.Config))
				if round%2 == 1 { // as if killed just before the end
					r.must(os.WriteFile(filepath.Join(r.Dir, runningName), nil, 0o600))
					r.must(Harvest(r.Config))
				}
				if fsx.Portable { // the kernel does not know its whiteouts
					merged, err := Sync(Config{Dir: fmt.Sprint(r.Dir, round), Lower: r.Lower, Upper: r.Upper})
					r.must(err)
					r.wantSame("a new copy of the harvest", r.snapshot(merged), want)
				} else {
					merged, unmount = r.mountOverlay(r.Upper)
					r.wantSame("an overlay of the harvest", r.snapshot(merged), want)
					unmount()
				}

				copiedUp := r.snapshot(control)
				for path, entry := range r.snapshot(r.Upper) {
					if strings.HasPrefix(entry, "-") && copiedUp[path] != entry {
						t.Fatalf("%q was harvested, but an overlay leaves it alone", path)
					}
				}
			}
			r.wantSame("the project", r.snapshot(r.Lower), project)
		})
	}
}

func TestFullDiskFailsCleanly(t *testing.T) {
	r := newRig(t, "yes | head -c 2000000 > big; echo x > small")
	disk, _ := testenv.Mount(t, "tmpfs", "size=1m")
	r.Dir, r.Upper = disk+"/replica", disk+"/upper"
	if _, err := Sync(r.Config); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Sync: %v", err)
	}
	// The half-made copy must not pass for a run's work.
	r.must(Harvest(r.Config))
	r.wantUpper("")
	r.sh(r.Lower, "echo less > big")
	r.wantSame("the copy", r.snapshot(r.sync()), r.snapshot(r.Lower))
}
