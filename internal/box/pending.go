package box

import (
	"cordon/internal/change"
	"cordon/internal/commits"
)

// Pending is the work that a box holds.
type Pending struct {
	Files *change.Set // nil where a run cannot have changed it
	Git   commits.Work
	// Unlisted counts the changes that a keeper has left out of Files.
	Unlisted int
	// Elsewhere names the place that has more, which has not been fetched.
	Elsewhere string
}

// Count is the number of changed paths.
func (p Pending) Count() int { return len(p.Changes()) + p.Unlisted }

// Changes lists the changed paths.
func (p Pending) Changes() []*change.Change {
	if p.Files == nil {
		return nil
	}
	return p.Files.Changes
}

// Empty reports whether nothing waits for review.
func (p Pending) Empty() bool { return len(p.Changes()) == 0 && p.Git.Empty() && p.Elsewhere == "" }

// Pending returns the work that the box holds. It only reads.
func (b *Box) Pending() (p Pending, err error) {
	changes, err := b.Changes()
	if err != nil {
		return p, err
	}
	if p.Files, err = changes.Changes(change.Options{}); err != nil {
		return p, err
	}
	p.Files.Close() // the list stays; nobody reads contents through it
	p.Elsewhere = b.Unfetched()
	p.Git, err = b.Commits(changes).Pending()
	return p, err
}
