package check

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// maxSummed is the size of the largest file that is read. A larger one goes by its attributes.
const maxSummed = 64 << 20

// base is the project as the host has it at one moment.
type base struct {
	// digest covers HEAD, the trusted dev shell, and the name, kind, mode and content of all
	// in the project but git's own directories, editors' scratch files and outputs.
	digest string
	// stamp also changes with a write that leaves the content as it was, and with a file
	// that has come and gone. It goes by change times, which no program can set back.
	stamp string
	// outputs are the files that were left out because cordon's own output goes or went to them.
	outputs []string
	// newest is the latest of the change times, and last the path that has it.
	newest time.Time
	last   string
}

// readBase reads the files that have been written since it last did. history tells
// which files have taken cordon's output before.
func readBase(p *box.Project, history []Logged) (b base, err error) {
	top, err := fsx.Open(p.Root)
	if err != nil {
		return b, fault.New("cannot open the project: %w", err)
	}
	defer top.Close()
	digest, stamp := sha256.New(), sha256.New()
	fmt.Fprintln(digest, "cordon-base 2")
	var index *git.Index
	if p.Repo != nil {
		head, _ := p.Repo.Head() // a broken repository is still a project
		fmt.Fprintln(digest, head.Commit)
		index, _ = p.Repo.OpenIndex()
		defer index.Close()
	}
	// Trust picks the toolchain, and can change while every file stays as it is.
	if shell, err := p.DevShell().Trusted(); err != nil {
		return b, err
	} else if shell != nil {
		fmt.Fprintf(digest, "shell %q %q\n", shell.Name, shell.Files) // fmt sorts a map
	}
	outputs := ownOutputs(p.Root)
	for _, r := range history {
		outputs = append(outputs, r.Outputs...)
	}
	slices.Sort(outputs)
	sums := openSums(p, top)
	defer sums.close()

	var newest int64
	err = top.Walk(func(name string, st fsx.Stat, err error) error {
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", name, err)
		}
		if _, output := slices.BinarySearch(outputs, name); output && st.Kind == fsx.File || isScratch(name, st.Kind) {
			if _, tracked := index.Lookup(name); !tracked {
				if output {
					b.outputs = append(b.outputs, name)
				}
				return nil
			}
		}
		var content [sha256.Size]byte
		if st.Kind == fsx.File || st.Kind == fsx.Link {
			content = sums.of(name, st)
		}
		fmt.Fprintf(digest, "%d:%s %d %o %s\n", len(name), name, st.Kind, st.Mode, content[:])
		if st.Kind != fsx.Special { // what passes through one is no edit
			fmt.Fprintf(stamp, "%d %d\n", st.Ino, st.Ctime)
			if st.Ctime >= newest {
				newest, b.last = st.Ctime, name
			}
		}
		return nil
	})
	if err != nil {
		return b, fault.New("cannot read the project: %w", err)
	}
	stamp.Write(digest.Sum(nil))
	b.digest, b.stamp, b.newest = hex.EncodeToString(digest.Sum(nil)), hex.EncodeToString(stamp.Sum(nil)), time.Unix(0, newest)
	return b, nil
}

// isScratch reports whether an entry is one that an editor or a file manager keeps
// beside the files that are open in it.
func isScratch(name string, kind fsx.Kind) bool {
	name = path.Base(name)
	between := func(prefix, suffix string) bool {
		return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
	}
	if kind == fsx.Link {
		return between(".#", "") // Emacs's lock
	}
	return kind == fsx.File && (between("", "~") || between("#", "#") || between(".#", "") || name == ".DS_Store" ||
		between(".", ".swp") || between(".", ".swo") || between(".", ".swn") || between(".", ".kate-swp"))
}

// settledBase is readBase for a check that is about to start. It waits until any
// further write would show in the stamp.
func settledBase(p *box.Project, history []Logged) (base, error) {
	b, err := readBase(p, history)
	tick := fsx.TickAt(b.newest)
	time.Sleep(min(time.Until(b.newest.Add(tick)), tick))
	return b, err
}
