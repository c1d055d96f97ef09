package box

import (
	"fmt"
	"path"
	"time"

	"cordon/internal/journal"
	"cordon/internal/wire"
)

// The limits on the exec records of one run. docs/commands.md states them.
const (
	maxRecordedArgs  = 512
	maxRecordedBytes = 8 << 10
	startedBurst     = 64 << 20 // bytes
	refusedBurst     = 4 << 20  // apart, so that a flood of programs hides no refusal
	refillPerSecond  = 4 << 10
	recordOverhead   = 256 // about what a record takes beside its strings
)

// allowance bounds how fast records are written.
type allowance struct {
	burst, left float64
	since       time.Time
	omitted     int  // since the last record that said so
	overrun     bool // ever
}

func newAllowance(burst float64) allowance { return allowance{burst: burst, left: burst} }

// take reports whether there is room for so many bytes. Once there has been
// none it waits for a good deal, so that counts and records do not alternate.
func (a *allowance) take(size int, now time.Time) bool {
	a.left, a.since = min(a.burst, a.left+now.Sub(a.since).Seconds()*refillPerSecond), now
	need := float64(size)
	if a.omitted > 0 {
		need += 10 * refillPerSecond
	}
	if a.left < need {
		a.omitted++
		return false
	}
	a.left -= float64(size)
	return true
}

// describe turns the guest's report into a record.
func (x *execGuard) describe(e wire.Exec) journal.Exec {
	const mostName = 4096
	name := func(s string) string {
		s = x.access.vault.Redact(s)
		return s[:min(len(s), mostName)]
	}
	record := journal.Exec{Path: name(e.Program.Path), Unread: e.Unread, Caller: name(e.Caller)}
	if e.Program.File != "" && path.Base(e.Program.File) != path.Base(e.Program.Path) {
		record.File = name(e.Program.File)
	}
	// In this order, since half a secret would not be recognised.
	record.Argv, record.Cut = bounded(x.redact(e.Argv[:min(len(e.Argv), maxRecordedArgs+1)]))
	record.Cut = record.Cut || e.Cut
	return record
}

func (x *execGuard) redact(argv []string) []string {
	redacted := make([]string, len(argv))
	for i, arg := range argv {
		redacted[i] = x.access.vault.Redact(arg)
	}
	return redacted
}

// bounded cuts a command line to what a record holds.
func bounded(argv []string) (kept []string, cut bool) {
	room := maxRecordedBytes
	for i, arg := range argv {
		if i == maxRecordedArgs {
			return argv[:i], true
		}
		if len(arg) > room {
			return append(argv[:i:i], arg[:room]), true
		}
		room -= len(arg)
	}
	return argv, false
}

// storedSize is about what a record takes in the log, which spells out every
// byte that is not plain text.
func storedSize(e journal.Exec) int {
	size := recordOverhead + len(e.Rule) + len(e.Source) + len(e.Refused)
	for _, s := range append([]string{e.Path, e.File, e.Caller}, e.Argv...) {
		size += len(`"",`) + len(s)
		for _, c := range []byte(s) {
			if c < ' ' || c > '~' {
				size += len(`\u0000e9`) - 1
			}
		}
	}
	return size
}

// recordExec logs a program, or counts it if they come too fast. If it fails,
// it ends the box.
func (x *execGuard) recordExec(p *runPrograms, e journal.Exec) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := &p.started
	if e.Rule != "" || e.Refused != "" {
		a = &p.refusals
	}
	if !a.take(storedSize(e), time.Now()) {
		if !a.overrun {
			x.Notify("this run starts programs faster than the log may grow; some are only counted")
		}
		a.overrun = true
		return nil
	}
	if a.omitted > 0 {
		if err := x.recordOmitted(p); err != nil {
			return err
		}
	}
	return x.write(p, e)
}

// recordOmitted logs how many programs have gone without a record.
func (x *execGuard) recordOmitted(p *runPrograms) error {
	count := p.started.omitted + p.refusals.omitted
	if p.started.omitted, p.refusals.omitted = 0, 0; count == 0 {
		return nil
	}
	return x.write(p, journal.Exec{Omitted: count})
}

func (x *execGuard) write(p *runPrograms, e journal.Exec) error {
	err := x.recordFor(p.id, e)
	if err != nil {
		x.fail(fmt.Errorf("the run was stopped because a program could not be recorded: %w", err))
	}
	return err
}
