package check

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/box"
	"cordon/internal/fsx"
)

// A memo is this line, and then for each file the SHA-256 of its path and attributes
// and that of its content. One of another version is made anew.
const memoHeader = "cordon-sums 1\n"

type sum = [sha256.Size]byte

// sums identifies the contents of a project's files. Its memo lies in cordon's state,
// out of every box's reach, and spares it the files that have not been written since.
type sums struct {
	file       string
	tree       *fsx.Tree
	known      map[sum]sum
	memo, next []byte // as it was, and as it will be
}

func openSums(p *box.Project, top *fsx.Dir) *sums {
	s := &sums{file: filepath.Join(p.Host.State, "hashes", "tree-"+fsx.Sum([]byte(p.Root))), tree: fsx.NewTree(top)}
	s.memo, _ = os.ReadFile(s.file) // without it, all is read
	s.known, s.next = make(map[sum]sum, len(s.memo)/(2*sha256.Size)), append(make([]byte, 0, len(s.memo)), memoHeader...)
	if pairs, ok := bytes.CutPrefix(s.memo, []byte(memoHeader)); ok && len(pairs)%(2*sha256.Size) == 0 {
		for pair := range slices.Chunk(pairs, 2*sha256.Size) {
			s.known[sum(pair)] = sum(pair[sha256.Size:])
		}
	}
	return s
}

// of is for a file or link that was just found to be as st says. One that is too
// large or cannot be read goes by its attributes, which any write changes.
func (s *sums) of(name string, st fsx.Stat) sum {
	attributes := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %d %s", st.Ino, st.Size, st.Mtime, st.Ctime, name))
	content, ok := s.known[attributes]
	if !ok {
		changed := time.Unix(0, st.Ctime)
		settled := time.Since(changed) > fsx.TickAt(changed)
		if st.Size > maxSummed {
			return attributes
		} else if content, ok = s.read(name); !ok {
			return attributes
		} else if !settled {
			return content // it could yet be written with no sign of that
		}
	}
	s.next = append(append(s.next, attributes[:]...), content[:]...)
	return content
}

func (s *sums) read(name string) (sum, bool) {
	content, err := s.tree.Open(name)
	if err != nil {
		return sum{}, false
	}
	defer content.Close()
	text, err := content.Sum()
	return sha256.Sum256([]byte(text)), err == nil
}

// close keeps the memo if it can.
func (s *sums) close() {
	if s.tree.Reset(); !bytes.Equal(s.memo, s.next) && os.MkdirAll(filepath.Dir(s.file), 0o700) == nil {
		_ = fsx.ReplaceUnsynced(s.file, s.next, 0o600)
	}
}
