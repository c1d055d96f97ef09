package work

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/box"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// maxDiff bounds what a reviewer is given. It is never given a part of a change.
const maxDiff = 1 << 20

var errLongDiff = errors.New("the diff is too long")

type boundedDiff struct{ text strings.Builder }

func (b *boundedDiff) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxDiff {
		return 0, errLongDiff
	}
	return b.text.Write(p)
}

// review returns a reviewer's objection, if it has one. Each change is reviewed
// once, so that it cannot be sent round until somebody lets it through.
func (d drive) review(ctx context.Context, snap *box.Snapshot, attempt journal.Work) (objection string, err error) {
	verdict, known := d.reviews[attempt.Base+attempt.Changes]
	if !known {
		if verdict, err = d.askReviewer(ctx, snap); err != nil {
			return "", err
		}
		verdict.Step, verdict.Round, verdict.Base, verdict.Changes = stepReview, d.round, attempt.Base, attempt.Changes
		if err := d.record(verdict); err != nil {
			return "", err
		}
	}
	if verdict.Verdict != passed {
		return "The reviewer rejects the change: " + verdict.Text, nil
	}
	d.Progress("the reviewer accepts the change")
	return "", nil
}

// askReviewer shows the change only as text. Laid over the project, its hooks,
// settings and tests would run in the reviewer's box, and could give the verdict.
func (d drive) askReviewer(ctx context.Context, snap *box.Snapshot) (journal.Work, error) {
	var diff boundedDiff
	if err := snap.WritePatch(&diff); errors.Is(err, errLongDiff) {
		return journal.Work{}, &block{fmt.Sprintf("the change needs a review, and its diff is over %d MiB", maxDiff>>20), true}
	} else if err != nil {
		return journal.Work{}, err
	}
	s := d.seat(reviewer, "")
	trouble, err := s.take(ctx, d.onlooker(), d.Reviewer, d.reviewerBrief(diff.text.String()))
	switch {
	case err != nil:
	case s.verdict.Verdict == "":
		err = &block{reason: strings.TrimSpace("the reviewer gave no verdict. " + firstLine(trouble))}
	case s.verdict.Verdict == passed && trouble != "":
		err = &block{reason: "the reviewer did not come to its end. " + firstLine(trouble)}
	}
	return s.verdict, err
}

// onlooker is a fresh, read-only box that shares no home, volume or path with the builder.
func (d drive) onlooker() *box.Box {
	p := *d.box.Policy
	p.Throwaway, p.Workspace, p.Write, p.Published, p.Config.Setup = true, policy.ReadOnly, nil, nil, nil
	b := d.box.Box(&p, d.box.Notify)
	b.OwnVolumes = true
	return b
}
