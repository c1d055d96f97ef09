package box

import (
	"cmp"
	"os"
	"time"

	"cordon/internal/journal"
	"cordon/internal/policy"
)

// startRecord is as much of the start record as is known before the box is.
func (r *run) startRecord() journal.Start {
	a := r.access
	r.policyKept.Do(func() {
		journal.Prepare()
		r.keepPolicy()
		r.digest = r.Policy.Digest()
	})
	start := journal.Start{
		PolicyDigest: r.digest, Backend: string(r.Policy.Backend), Workspace: string(r.Policy.Workspace),
		Throwaway: r.Policy.Throwaway, Harness: a.harness, Secrets: a.bound, Exposed: policy.Spell(r.Policy.Exposed),
	}
	if r.Repo != nil {
		head, _ := r.Repo.Head() // a broken repository is still a project
		start.GitHead = head.Commit
	}
	return start
}

// logStart is called before anything starts, with a nil file if the executable
// is missing or unreadable.
func (r *run) logStart(start journal.Start, path string, executable *os.File) error {
	start.Layers, start.Image = r.sandbox.Layers, r.sandbox.image
	start.Executable, start.ExecutableSHA256 = r.access.vault.Redact(path), cmp.Or(r.hashExecutable(executable), r.command.FoundSHA256)
	err := r.recordFor(r.id, start)
	r.logged, r.start = err == nil, start
	return err
}

// logExit records the exit of a run whose start is in the log.
func (r *run) logExit() error {
	if !r.logged {
		return nil
	}
	return r.recordFor(r.id, journal.Exit{
		Code: r.result.Code, Reason: r.access.vault.Redact(r.result.Reason),
		DurationMS: time.Since(r.began).Milliseconds(), Changes: r.result.Pending.Count(), Uncounted: r.uncounted,
		Output: r.keepOutput(),
	})
}
