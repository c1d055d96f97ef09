package bundle

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// The limits of an archive.
const (
	maxOfAKind   = 2000 // policies, and patches
	maxMembers   = 2*maxOfAKind + 3
	maxSeal      = 64 << 10
	maxStatement = 4 << 20
	maxMember    = 4 << 30
	// A compressed archive may unpack to so much, and then so many times its size.
	freeExpansion = 256 << 20
	maxRatio      = 100
)

const blockSize = 512

func limitOf(name string) int64 {
	switch name {
	case journal.SealFile:
		return maxSeal
	case StatementFile:
		return maxStatement
	}
	return maxMember
}

var (
	errNotArchive = errors.New("it is not an archive that `cordon export` wrote")
	errBomb       = errors.New("it unpacks to more than 256M plus 100 times its size; if you trust that, gunzip it first")
	errStray      = errors.New("it has data that belongs to no member")
)

// unpacked is the tar stream, within a budget.
type unpacked struct {
	r      io.Reader
	budget int64
	// zeros is how many of the next bytes are padding, which must be zero.
	zeros int64
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.r.Read(p)
	padding := p[:min(int64(n), u.zeros)]
	u.budget, u.zeros = u.budget-int64(n), u.zeros-int64(len(padding))
	switch {
	case u.budget < 0:
		return 0, errBomb
	case slices.ContainsFunc(padding, func(b byte) bool { return b != 0 }):
		return 0, errStray
	}
	return n, err
}

func unpack(file io.ReaderAt, size int64) (*unpacked, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)
	if magic, _ := r.Peek(2); string(magic) != "\x1f\x8b" {
		return &unpacked{r: r, budget: size}, nil
	}
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, errNotArchive
	}
	return &unpacked{r: unzipped, budget: freeExpansion + maxRatio*size}, nil
}

// walk calls visit with each member, and reads the file to its end. It refuses
// whatever another tar might unpack in another way.
func walk(file io.ReaderAt, size int64, visit func(name string, content io.Reader) error) error {
	u, err := unpack(file, size)
	if err != nil {
		return err
	}
	archive, seen := tar.NewReader(u), map[string]bool{}
	for {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && len(seen) > 0:
			u.zeros = u.budget
			_, err = io.Copy(io.Discard, u)
			return err
		case err != nil && len(seen) == 0 && !errors.Is(err, errBomb):
			return errNotArchive
		case err != nil:
			return err
		}
		name := strings.TrimPrefix(h.Name, "./") // as `tar -c .` spells them
		if err := admit(h, name, seen); err != nil {
			return &Problem{fmt.Sprintf("%.100s", h.Name), err.Error()}
		}
		if seen[name] = true; name == "" {
			continue
		}
		if h.Size > u.budget && h.Size > freeExpansion {
			return errBomb
		}
		if err := visit(name, archive); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, archive); err != nil {
			return err
		}
		u.zeros = -h.Size & (blockSize - 1)
	}
}

func admit(h *tar.Header, name string, seen map[string]bool) error {
	for key := range h.PAXRecords {
		if key != "mtime" && key != "atime" && key != "ctime" {
			return errors.New("it has an extended header")
		}
	}
	switch {
	case seen[name]:
		return errors.New("it is there twice")
	case h.Name == "./" && h.Typeflag == tar.TypeDir && h.Size == 0:
	case !knownName(name):
		return errors.New("no member may have this name")
	case h.Typeflag != tar.TypeReg || h.Mode&^0o777 != 0:
		return errors.New("it is not a plain file")
	case h.Size > limitOf(name):
		return fmt.Errorf("it is larger than the limit of %s", text.Size(limitOf(name)))
	case len(seen) > maxMembers:
		return fmt.Errorf("an archive has at most %d members", maxMembers)
	}
	return nil
}

// Looks reports whether a file begins as an archive from Write does.
func Looks(file io.ReaderAt, size int64) bool {
	first := errors.New("seen")
	return errors.Is(walk(file, size, func(string, io.Reader) error { return first }), first)
}
