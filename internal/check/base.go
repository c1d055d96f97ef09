package check

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// base is the project as the host has it at one moment.
type base struct {
	// digest changes with HEAD, and with any edit to anything in the project but
	// git's own directories. It goes by change times, which no program can set back.
	digest string
	// stamp also changes if a file has come and gone.
	stamp string
	// newest is the latest of the change times.
	newest time.Time
	// last is the path that has it.
	last string
}

// Base returns the digest of the project as the host has it now. It reads the
// attributes of every file, ignored ones too, and the content of none.
func Base(p *box.Project) (string, error) {
	b, err := readBase(p)
	return b.digest, err
}

func readBase(p *box.Project) (b base, err error) {
	top, err := fsx.Open(p.Root)
	if err != nil {
		return b, fault.New("cannot open the project: %w", err)
	}
	defer top.Close()
	digest, stamp := sha256.New(), sha256.New()
	fmt.Fprintln(digest, "cordon-base 1")
	if p.Repo != nil {
		head, _ := p.Repo.Head() // a broken repository is still a project
		fmt.Fprintln(digest, head.Commit)
	}
	var newest int64
	err = top.Walk(func(path string, st fsx.Stat, err error) error {
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", path, err)
		}
		if st.Ctime >= newest {
			newest, b.last = st.Ctime, path
		}
		switch st.Kind {
		case fsx.Directory:
			fmt.Fprintf(stamp, "%d %d\n", st.Ino, st.Ctime)
			st = fsx.Stat{Kind: st.Kind, Mode: st.Mode}
		case fsx.Special: // what passes through it is no edit
			st = fsx.Stat{Kind: st.Kind}
		}
		fmt.Fprintf(digest, "%d:%s %d %o %d %d %d %d\n", len(path), path, st.Kind, st.Mode, st.Ino, st.Size, st.Mtime, st.Ctime)
		return nil
	})
	if err != nil {
		return b, fault.New("cannot read the project: %w", err)
	}
	stamp.Write(digest.Sum(nil))
	return base{hex.EncodeToString(digest.Sum(nil)), hex.EncodeToString(stamp.Sum(nil)), time.Unix(0, newest), b.last}, nil
}

// settledBase is readBase for a check that is about to start. A second edit within
// one tick of the file system's clock could leave a file's times as they are, so it
// waits for that tick to pass.
func settledBase(p *box.Project) (base, error) {
	b, err := readBase(p)
	tick := 20 * time.Millisecond
	if b.newest.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	time.Sleep(min(time.Until(b.newest.Add(tick)), tick))
	return b, err
}
