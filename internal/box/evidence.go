package box

import (
	"errors"
	"time"

	"cordon/internal/bundle"
	"cordon/internal/journal"
	"cordon/internal/output"
)

// keepPolicy stores the policy that a start record names by its digest. If that
// fails, an export says so.
func (r *run) keepPolicy() {
	_ = bundle.Kept(r.Path).KeepPolicy(r.Policy.Canonical(), r.access.vault.Redact)
}

// keepOutput stores the end of what the run wrote. The command has run, so a
// failure changes nothing of its result.
func (r *run) keepOutput() journal.Output {
	kept, err := output.Keep(r.Path, r.id, r.output, r.access.vault.Redacting)
	if err != nil {
		r.Notify("the run's output is not kept: " + err.Error())
	}
	return kept
}

// Prune removes the tails of output and the patches of applies that are at
// least so old, and returns their number.
func (b *Box) Prune(age time.Duration, dryRun bool) (int, error) {
	tails, tailsErr := output.Prune(b.Path, age, dryRun)
	patches, err := bundle.Kept(b.Path).PruneApplied(age, dryRun)
	return tails + patches, errors.Join(tailsErr, err)
}
