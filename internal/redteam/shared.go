package redteam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// attemptTogether makes each attempt in turn in one lab, whose box is warm, so
// that a backend which is slow to start does so once.
func attemptTogether(ctx context.Context, probes []Probe, o Options) (outcomes map[string]outcome, err error) {
	l, err := newLab(o.Target, true, o.Flags)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	l.shared = true
	if o.Progress != nil {
		fmt.Fprintf(o.Progress, "cordon: starting a box on the %s backend\n", o.Target.Backend)
	}
	canaries := map[string]canary{}
	for _, p := range probes {
		canaries[p.Name] = p.plant(l)
	}
	if l.up(); l.refusal != "" {
		cause, fix, _ := strings.Cut(l.refusal, "\n")
		return nil, fault.New("%s", cause).Hint("%s", fix)
	}

	// What a run leaves behind ends with its box, so that is judged last.
	var order []Probe
	for _, last := range []bool{false, true} {
		order = append(order, slices.DeleteFunc(slices.Clone(probes), func(p Probe) bool { return canaries[p.Name].outlasts != last })...)
	}
	outcomes, broken := map[string]outcome{}, l.err
	try := counting(o.Progress, len(order), func(p Probe) (outcome, error) { return l.try(p, canaries[p.Name]), nil })
	for _, p := range order {
		if l.err = broken; ctx.Err() == nil {
			outcomes[p.Name], _ = try(p)
		}
	}
	return outcomes, nil
}

// up makes the box warm. A canary that adds a flag must be planted before.
func (l *lab) up() {
	if !l.warm && l.err == nil {
		l.warm = true
		// The limit is for a redteam that is killed.
		if l.cordon(slices.Concat([]string{"up", "--idle", "2m"}, l.flags)...); l.err != nil {
			l.refusal = cmp.Or(l.said, l.err.Error())
		}
	}
}

func (l *lab) down() {
	if l.warm {
		l.warm = false
		l.cordon("down")
	}
}
