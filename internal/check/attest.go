package check

import (
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
)

// Attest logs a person's verdict on a manual check of the changes with a digest.
// ask puts the question to that person, who must be outside any box. The verdict is
// bound to the base as it was before the question, so an edit meanwhile leaves it stale.
func Attest(b *box.Box, c Contract, changes string, ask func() (holds bool, err error)) (Result, error) {
	if !c.Manual {
		return Result{}, fault.Usage("check %s has a command, so nobody's word can pass it", c.Name).Hint("run it with `cordon check %s`", c.Name)
	}
	if err := Validate([]Contract{c}); err != nil {
		return Result{}, err
	}
	history, err := prepare(b)
	if err != nil {
		return Result{}, err
	}
	base, err := readBase(b.Project, history)
	if err != nil {
		return Result{}, err
	}
	holds, err := ask()
	if err != nil {
		return Result{}, err
	}
	r := Result{Check: (&checking{base: base}).blank(c)}
	if r.Changes, r.Verdict = changes, journal.Pass; !holds {
		r.conclude(journal.Fail, "a person said that it does not hold")
	}
	return r, b.Record("", r.Check)
}
