package agent

import (
	"fmt"
	"math"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// budget is an allowance within that of its parent. A limit of zero is none.
type budget struct {
	turns, tokens int
	usd           float64
	parent        *budget
	// share says that the limits are a child's slice, which no flag sets.
	share bool

	taken int // turns
	used  journal.Usage
}

func (b *budget) charge(turns int, u journal.Usage) {
	for ; b != nil; b = b.parent {
		b.taken, b.used = b.taken+turns, b.used.Add(u)
	}
}

// spent returns a halt if there is nothing left for one more request.
func (b *budget) spent() error {
	for ; b != nil; b = b.parent {
		switch {
		case b.usd > 0 && b.used.USD >= b.usd:
			return b.halt(OutOfMoney, fmt.Sprintf("money: $%.4f of $%.4g", b.used.USD, b.usd), "--max-cost")
		case b.tokens > 0 && b.used.Tokens() >= b.tokens:
			return b.halt(OutOfTokens, fmt.Sprintf("tokens: %d of %d", b.used.Tokens(), b.tokens), "--max-tokens")
		case b.turns > 0 && b.taken >= b.turns:
			return b.halt(OutOfTurns, text.Count(b.turns, "turn"), "--max-turns")
		}
	}
	return nil
}

func (b *budget) halt(reason Reason, what, flag string) halt {
	if b.share {
		return halt{reason, "it used up its share of " + what}
	}
	return halt{reason, "it used up its budget of " + what + " (" + flag + ")"}
}

// slice returns a budget with a percentage of what is left of each limit. What
// is charged to it is charged to b too, and it is spent as soon as b is.
func (b *budget) slice(percent int) *budget {
	child := &budget{parent: b, share: true}
	for ; b != nil; b = b.parent {
		if b.turns > 0 {
			child.turns = tighter(child.turns, max(1, (b.turns-b.taken)*percent/100))
		}
		if b.tokens > 0 {
			child.tokens = tighter(child.tokens, max(1, (b.tokens-b.used.Tokens())*percent/100))
		}
		if b.usd > 0 {
			child.usd = tighter(child.usd, max(math.SmallestNonzeroFloat64, (b.usd-b.used.USD)*float64(percent)/100))
		}
	}
	return child
}

func tighter[T int | float64](limit, other T) T {
	if limit == 0 {
		return other
	}
	return min(limit, other)
}
