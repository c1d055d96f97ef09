package change

import (
	"bufio"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

const (
	// keepLimit is the size up to which a base's content is kept, and so the
	// size up to which files are merged.
	keepLimit = 8 << 20
	// keepBudget bounds the base content that one run adds to the store.
	keepBudget = 256 << 20
)

// base is what the host had at a path.
type base struct {
	fsx.Stat
	Unknown bool   `json:"unknown,omitempty"` // the host changed it during the run, and no copy was taken
	Sum     string `json:"sum,omitempty"`     // of the content, if that was kept
	Pack    string `json:"pack,omitempty"`    // the file in bases/ that holds the content
	Offset  int64  `json:"offset,omitempty"`
}

// record is what the store remembers of one path.
type record struct {
	Path  stored.Path `json:"path"`
	Based bool        `json:"based,omitempty"` // Base is set
	Base  base        `json:"base,omitzero"`
	// Dir says that the box had a directory here, through which it saw any
	// that the host made later.
	Dir bool `json:"dir,omitempty"`
	// Covered says that the box hides the host's directory, and that all it
	// deleted there has a record. Anything else is the host's addition.
	Covered bool `json:"covered,omitempty"`
	// Since marks a path, as a rule an ignored one, at and below which bases
	// are not recorded. It is the start of the run that first touched it.
	Since int64 `json:"since,omitempty"`
	// Differs is the upper entry's ctime when it was found to differ from Base.
	Differs int64 `json:"differs,omitempty"`
}

type ledgerHead struct {
	// Overflow stands in for Since on ignored paths too many to have records.
	Overflow int64 `json:"overflow,omitempty"`
}

type ledger struct {
	ledgerHead
	records map[string]*record
}

func (s *Store) readLedger() (ledger, error) {
	records := map[string]*record{}
	head, err := stored.Read[ledgerHead](s.file("ledger"), "ledger", func(r *record) { records[string(r.Path)] = r })
	return ledger{head, records}, ignoreMissing(err)
}

func (l ledger) write(file string) error {
	return stored.Write(file, "ledger", l.ledgerHead, len(l.records), func(yield func(*record) bool) {
		for _, path := range slices.Sorted(maps.Keys(l.records)) {
			if !yield(l.records[path]) {
				return
			}
		}
	})
}

func (l ledger) equal(other ledger) bool {
	return l.ledgerHead == other.ledgerHead &&
		maps.EqualFunc(l.records, other.records, func(a, b *record) bool { return *a == *b })
}

// pack collects base contents in one file. It is not synced: content is
// checked against its sum when read, and can only be missed, never wrong.
type pack struct {
	dir, name string
	file      *os.File
	out       *bufio.Writer
	size      int64
}

// keep stores b's content. If there is no room the base does without, and a
// later edit by the host is a conflict instead of a merge.
func (p *pack) keep(b *base, content []byte) {
	b.Sum = fsx.Sum(content)
	if p.name == "" {
		p.name = rand.Text()
		_ = os.Mkdir(p.dir, 0o700) // the next line fails if this mattered
		if f, err := os.OpenFile(p.dir+"/"+p.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			p.file, p.out = f, bufio.NewWriterSize(f, 64<<10)
		}
	}
	if p.file != nil {
		if _, err := p.out.Write(content); err == nil {
			b.Pack, b.Offset = p.name, p.size
		}
	}
	p.size += b.Size
}

// close drops a pack that could not be written whole, to leave room for the ledger.
func (p *pack) close() {
	if p.file != nil && errors.Join(p.out.Flush(), p.file.Close()) != nil {
		_ = os.Remove(p.file.Name())
	}
}

// kept returns the stored content of a base, or nil.
func (s *Store) kept(b base) []byte {
	if b.Pack == "" || b.Size < 0 || b.Size > keepLimit {
		return nil
	}
	f, err := os.OpenInRoot(s.file("bases"), b.Pack)
	if err != nil {
		return nil
	}
	defer f.Close()
	content := make([]byte, b.Size)
	if _, err := f.ReadAt(content, b.Offset); err != nil {
		return nil
	}
	if fsx.Sum(content) != b.Sum {
		return nil
	}
	return content
}

// sweepPacks removes the packs that neither l nor an undo needs. What it
// cannot remove waits for the next sweep.
func (s *Store) sweepPacks(l ledger) {
	packs, _ := os.ReadDir(s.file("bases"))
	if len(packs) == 0 {
		return
	}
	used := map[string]bool{}
	for _, r := range l.records {
		used[r.Base.Pack] = true
	}
	last, err := stored.Read[summary, undoItem](s.file("undo/before"), "before", nil)
	if ignoreMissing(err) != nil {
		return
	}
	for _, p := range packs {
		if !used[p.Name()] && !slices.Contains(last.Packs, p.Name()) {
			_ = os.Remove(s.file("bases/" + p.Name()))
		}
	}
}
