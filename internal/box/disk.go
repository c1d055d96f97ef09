package box

import (
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/text"
)

// defaultFloor is the free space that a run must leave, or a twentieth of a
// file system that is too small for that.
const defaultFloor = 256 << 20

// diskWatch stops a run before it fills a file system that it can write to.
type diskWatch struct {
	paths []string
	floor policy.Size // zero for the default
}

func (b *Box) diskWatch() diskWatch {
	d := diskWatch{append([]string{b.Path}, b.Policy.Write...), b.Policy.Limits.MinFreeDisk}
	if b.Policy.Workspace == policy.Direct {
		d.paths = append(d.paths, b.Root)
	}
	return d
}

// headroom returns how much may still be written, or an error at the floor.
func (d diskWatch) headroom() (int64, error) {
	const fewInodes = 64
	least := int64(1 << 62)
	for _, path := range d.paths {
		fs, err := sys.SpaceAt(path)
		if err != nil || fs.Bytes == 0 {
			continue // it has gone, or does not count its blocks
		}
		free, floor := fs.FreeBytes, int64(d.floor)
		if floor == 0 {
			floor = min(defaultFloor, fs.Bytes/20)
		}
		const hint = "if a box filled it: `cordon discard PATH` and `cordon gc --undo`, or `cordon run --min-free-disk 1 -- rm FILE`\n" +
			"else free some space, or lower the floor with --min-free-disk"
		if free < floor {
			return 0, fault.New("the disk that holds %s is nearly full: %s free, and the floor is %s", path, text.Size(free), text.Size(floor)).Hint(hint)
		}
		if fs.Files > 0 && fs.FreeFiles < fewInodes {
			return 0, fault.New("the disk that holds %s is nearly full: it has room for only %d more files", path, fs.FreeFiles).Hint(hint)
		}
		least = min(least, free-floor)
	}
	return least, nil
}

// watch calls fail if the floor is reached before done is closed. It looks
// again before the fastest writer could have used the headroom up.
func (d diskWatch) watch(done <-chan struct{}, fail func(error)) {
	const bytesPerMillisecond = 4 << 20
	for {
		room, err := d.headroom()
		if err != nil {
			fail(err)
			return
		}
		select {
		case <-done:
			return
		case <-time.After(time.Duration(min(max(room/bytesPerMillisecond, 10), 500)) * time.Millisecond):
		}
	}
}

// tendReserve sets some disk space aside while there is plenty, and gives it up
// when there is none, so that a box on a full disk can be looked at and emptied.
func (b *Box) tendReserve() {
	const size = 2 << 20
	path := filepath.Join(b.Host.State, "reserve")
	fs, err := sys.SpaceAt(b.Host.State)
	if err != nil {
		return
	}
	switch free := fs.FreeBytes; {
	case free < size:
		_ = os.Remove(path)
	case free > 4*size:
		if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = sys.Reserve(f, size)
			_ = f.Close()
		}
	}
}
