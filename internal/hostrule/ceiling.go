package hostrule

import "net/http"

// Cap keeps the list from ever allowing what ceiling does not, whatever rules it
// has or gets. by names the ceiling's source in refusals.
func (l *List) Cap(ceiling *List, by string) { l.ceiling, l.ceilingBy = ceiling, by }

// capped refuses what lies past the ceiling. r is nil for a whole connection.
func (l *List) capped(t Target, r *http.Request) (Verdict, bool) {
	if l.ceiling == nil || r == nil && l.ceiling.Check(t).Allowed || r != nil && l.ceiling.CheckRequest(t, r).Allowed {
		return Verdict{}, false
	}
	return l.pastCeiling(), true
}

func (l *List) pastCeiling() Verdict {
	return Verdict{Reason: "outside what " + l.ceilingBy + " lets this machine allow"}
}

// overlaps reports whether the list allows some host and port that r holds.
func (l *List) overlaps(r rule) bool {
	for _, a := range l.allow {
		if (a.port == anyPort || r.port == anyPort || a.port == r.port) && (a.includes(r.pattern) || r.includes(a.pattern)) {
			return true
		}
	}
	return false
}
