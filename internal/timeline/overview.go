package timeline

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// The bounds of an Overview. Each Weight has its own room, so that a flood of
// one kind of record cannot push a rarer kind out of sight.
const (
	maxEntries  = 1000 // of each weight
	maxHosts    = 200
	maxPolicies = 20
	maxText     = 1000
)

// Weight is how much a record matters to a reviewer.
type Weight int

// The weights.
const (
	Routine  Weight = iota // a program, a connection or a secret that was allowed
	Frame                  // the start or end of something, or a change to the project
	Refusal                // what policy refused
	Decision               // what was put to a person, or done by one, and the verdict of a check
	weights
)

// Entry is a record in words.
type Entry struct {
	Seq       int64
	Time      time.Time
	Run, Type string
	Summary   string
	Setting   []string // of a start
	Weight    Weight
	// Repeats counts the records straight after this one that say the same.
	Repeats int
	// Bad marks a refusal, a failed run and a crash.
	Bad bool
}

func (e Entry) repeatedBy(next Entry) bool {
	return next.Seq == e.Seq+int64(e.Repeats)+1 && next.Run == e.Run && next.Type == e.Type && next.Summary == e.Summary && len(e.Summary) <= maxText
}

// Host sums up the decisions on one host and port.
type Host struct {
	Place            string
	Allowed, Refused int
	Reason           string // of the last refusal
}

// Overview is what a log of any size comes to, in bounded memory.
type Overview struct {
	Records                             int64
	First, Last                         time.Time
	Runs, Programs, Questions, Refusals int
	// Uncontained counts the records of what had no walls.
	Uncontained int
	// Hosts are in the order of their first record. OtherHosts counts the
	// decisions on those for which there was no room.
	Hosts      []Host
	OtherHosts int
	// Policies are the digests of those used last, and MorePolicies says
	// that there were others.
	Policies     []string
	MorePolicies bool

	entries [weights][]Entry
	calls   []string // the runs of an agent's tools that have not ended
}

func (o *Overview) noteCall(run string) {
	const most = 100
	o.calls = append(o.calls[max(0, len(o.calls)-most):], clip(run))
}

// Add takes in the next record.
func (o *Overview) Add(r journal.Record) {
	if o.Records++; o.Records == 1 {
		o.First = r.Time
	}
	o.Last = r.Time
	entry := Entry{Seq: r.Seq, Time: r.Time, Run: clip(r.Run), Type: clip(r.Event.Type()), Summary: clip(Summary(r)), Weight: Frame, Bad: Denied(r)}
	if r.Uncontained {
		o.Uncontained++
	}
	if entry.Bad {
		o.Refusals++
	}
	switch e := r.Event.(type) {
	case journal.Start:
		if e.OfAgent() { // its setting is that of the agent's own run
			entry.Weight = Routine
			o.noteCall(r.Run)
			break
		}
		o.Runs++
		lines := Setting(e)
		for _, line := range lines[:min(len(lines), 10)] {
			entry.Setting = append(entry.Setting, clip(line))
		}
		o.Policies = append(slices.DeleteFunc(o.Policies, func(d string) bool { return d == e.PolicyDigest }), clip(e.PolicyDigest))
		if len(o.Policies) > maxPolicies {
			o.Policies, o.MorePolicies = o.Policies[1:], true
		}
	case journal.Exit:
		entry.Bad = e.Code != 0
		if i := slices.Index(o.calls, entry.Run); i >= 0 { // the result says how it went
			entry.Weight, entry.Bad, o.calls = Routine, false, slices.Delete(o.calls, i, i+1)
		}
	case journal.Check:
		entry.Weight, entry.Bad = Decision, e.OfChange() && e.Verdict != journal.Pass
	case journal.Recover:
		entry.Bad = true
	case journal.Network:
		o.addHost(e)
		entry.Weight = Routine
	case journal.Exec:
		if entry.Weight = Routine; !entry.Bad {
			o.Programs += max(e.Omitted, 1)
		}
	case journal.Secret, journal.Signature, journal.Unknown:
		entry.Weight = Routine
	case journal.Reply, journal.Retry, journal.Call, journal.Tool, journal.Result, journal.Plan:
		entry.Weight = Routine
	case journal.Question:
		o.Questions++
		entry.Weight = Decision
	case journal.Answer, journal.Allow, journal.Revoke, journal.Drop:
		entry.Weight = Decision
	}
	if entry.Weight == Routine && entry.Bad {
		entry.Weight = Refusal
	}
	kept := o.entries[entry.Weight]
	if n := len(kept); n > 0 && kept[n-1].repeatedBy(entry) {
		kept[n-1].Repeats++
		return
	}
	kept = append(kept, entry)
	o.entries[entry.Weight] = kept[max(0, len(kept)-maxEntries):]
}

func (o *Overview) addHost(e journal.Network) {
	place, count := clip(Place(e.Host, e.Port)), max(e.Count, 1)
	i := slices.IndexFunc(o.Hosts, func(h Host) bool { return h.Place == place })
	if i < 0 && len(o.Hosts) == maxHosts {
		o.OtherHosts += count
		return
	}
	if i < 0 {
		i, o.Hosts = len(o.Hosts), append(o.Hosts, Host{Place: place})
	}
	if h := &o.Hosts[i]; e.Allowed {
		h.Allowed += count
	} else {
		h.Refused, h.Reason = h.Refused+count, clip(e.Reason)
	}
}

// Entries returns the latest entries of each weight, in the log's order.
func (o *Overview) Entries() []Entry {
	all := slices.Concat(o.entries[:]...)
	slices.SortStableFunc(all, func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return all
}

// clip bounds a string, and says what it has left out.
func clip(s string) string {
	if len(s) <= maxText {
		return s
	}
	end := maxText
	for end > maxText-utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return strings.Clone(s[:end]) + " … (" + text.Count(len(s)-end, "more byte") + ")"
}
