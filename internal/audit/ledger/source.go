package ledger

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// MaxSource is the size of the largest file in which a finding can be.
const MaxSource = 16 << 20

// Source is the text of a file, ready to have quotes looked up in it. A quote
// matches whatever the white space between its words.
type Source struct {
	sum    string
	flat   string // every word, each followed by a space
	starts []int  // where each line begins in flat, and then its length
}

// SHA256 is the hash of a source or a brief, as sha256sum spells it.
func SHA256(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// NewSource reads a file's content.
func NewSource(content []byte) *Source {
	s := &Source{sum: SHA256(content)}
	var flat strings.Builder
	flat.Grow(len(content) + 1)
	whole := strings.TrimPrefix(string(content), "\ufeff")
	if !utf8.ValidString(whole) {
		whole = string([]rune(whole)) // each stray byte of a quote arrives as U+FFFD, too
	}
	for line := range strings.Lines(whole) {
		s.starts = append(s.starts, flat.Len())
		for word := range strings.FieldsSeq(line) {
			flat.WriteString(word)
			flat.WriteByte(' ')
		}
	}
	s.flat, s.starts = flat.String(), append(s.starts, flat.Len())
	return s
}

func flatten(quote string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(quote, "\ufeff")), " ")
}

func (s *Source) holds(at Locator, quote string) bool {
	return at.End < len(s.starts) && strings.Contains(s.flat[s.starts[at.Line-1]:s.starts[at.End]], quote)
}

// find returns the first line on which a flattened quote starts, or 0.
func (s *Source) find(quote string) int {
	offset := strings.Index(s.flat, quote)
	if offset < 0 {
		return 0
	}
	line, _ := slices.BinarySearch(s.starts, offset+1)
	return line
}

// Resolve refuses a claim whose lines or quote are not there, and otherwise
// gives it the source's hash.
func (s *Source) Resolve(c *Claim) error {
	at, quote := c.Locator, flatten(c.Quote)
	switch lines := len(s.starts) - 1; {
	case at.End > lines:
		return fault.New("%s has no line %d: it has %s in the audited commit", at.Path, at.End, text.Count(lines, "line"))
	case quote != "" && s.holds(at, quote):
		c.SourceSHA256 = s.sum
		return nil
	case quote != "" && s.find(quote) > 0:
		return fault.New("the quoted text is not at %s in the audited commit", at).Hint("it starts on line %d; give --at all the lines that it spans", s.find(quote))
	}
	return fault.New("the quoted text is not at %s in the audited commit, nor elsewhere in that file", at).Hint("copy it from the file")
}

// Drift is what has become of a finding's code in the project since the audited commit.
type Drift string

// The degrees of drift.
const (
	Same    Drift = "same"    // the file is byte for byte the same
	Edited  Drift = "edited"  // it has changed, and the quote is still at its lines
	Shifted Drift = "shifted" // the quote is elsewhere in it
	Gone    Drift = "gone"    // the quote is not in it, or it is no longer there
	Unknown Drift = "unknown" // it cannot be read
)

// Moved reports whether the locator no longer leads to the quote.
func (d Drift) Moved() bool { return d == Shifted || d == Gone }

// Drifts returns the drift of each finding in the project at root, in order. It
// reads each file once, and follows no link.
func Drifts(root string, findings []*Finding) []Drift {
	drifts, byPath := make([]Drift, len(findings)), map[string][]int{}
	for i, f := range findings {
		drifts[i], byPath[f.Locator.Path] = Unknown, append(byPath[f.Locator.Path], i)
	}
	top, err := fsx.Open(root)
	if err != nil || top == nil {
		return drifts
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		var content []byte
		err := tree.At(path, func(dir *fsx.Dir, name string) error {
			st, err := dir.Lstat(name)
			if err == nil && st.Kind == fsx.File {
				content, err = dir.ReadFile(name, MaxSource)
			}
			return err
		})
		if err != nil {
			continue
		}
		sum, source := SHA256(content), sync.OnceValue(func() *Source { return NewSource(content) })
		for _, i := range byPath[path] {
			if drifts[i] = Same; findings[i].SourceSHA256 != sum {
				drifts[i] = source().drift(findings[i])
			}
		}
	}
	return drifts
}

func (s *Source) drift(f *Finding) Drift {
	switch quote := flatten(f.Quote); {
	case s.holds(f.Locator, quote):
		return Edited
	case s.find(quote) > 0:
		return Shifted
	}
	return Gone
}
