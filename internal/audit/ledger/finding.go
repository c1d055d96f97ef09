package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
)

// Status is where a finding is in its life.
type Status string

// The statuses.
const (
	Reported  Status = "reported"
	Duplicate Status = "duplicate" // linked to an earlier finding; triage takes it out of the link
	Accepted  Status = "accepted"
	Rejected  Status = "rejected"
	Deferred  Status = "deferred"
	Fixed     Status = "fixed"
	Disputed  Status = "disputed"
	Obsolete  Status = "obsolete" // the quoted text had gone before anyone fixed it
	Closed    Status = "closed"
	Reopened  Status = "reopened"
)

// Statuses lists them in the order of a finding's life.
func Statuses() []Status {
	return []Status{Reported, Duplicate, Accepted, Rejected, Deferred, Fixed, Disputed, Obsolete, Closed, Reopened}
}

// Severity is how much a finding matters, in its auditor's view.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Major    Severity = "major"
	Minor    Severity = "minor"
	Info     Severity = "info"
)

// Rank is 0 for the gravest, and -1 for a word that is no severity.
func (s Severity) Rank() int { return slices.Index([]Severity{Critical, Major, Minor, Info}, s) }

// Locator is a range of lines of one file. As text it is PATH:LINE[-LINE].
type Locator struct {
	Path      string // from the top of the project
	Line, End int    // from 1; End is the last line, and never before Line
}

func (l Locator) String() string {
	if l.End > l.Line {
		return fmt.Sprintf("%s:%d-%d", l.Path, l.Line, l.End)
	}
	return l.Path + ":" + strconv.Itoa(l.Line)
}

// MarshalText implements encoding.TextMarshaler.
func (l Locator) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Locator) UnmarshalText(b []byte) error {
	s := string(b)
	colon := strings.LastIndexByte(s, ':')
	first, last, ranged := strings.Cut(s[colon+1:], "-")
	if !ranged {
		last = first
	}
	line, errLine := strconv.ParseUint(first, 10, 31)
	end, errEnd := strconv.ParseUint(last, 10, 31)
	if colon < 1 || cmp.Or(errLine, errEnd) != nil || line < 1 || end < line {
		return fault.Usage("%q is not a place", s).Hint("write PATH:LINE or PATH:FIRST-LAST; lines count from 1")
	}
	*l = Locator{s[:colon], int(line), int(end)}
	return nil
}

// Claim is what an agent says of a finding, once the supervisor has found it in
// the audited commit.
type Claim struct {
	Title     string   `json:"title"`
	Severity  Severity `json:"severity"`
	Locator   Locator  `json:"locator"`
	Quote     string   `json:"quote"`
	Body      string   `json:"body,omitempty"`
	Kind      string   `json:"kind,omitempty"`
	Reproduce string   `json:"reproduce,omitempty"` // a line for sh, which fails while the bug is there
	// SourceSHA256 is the hash of the whole file in the audited commit.
	SourceSHA256 string `json:"source_sha256"`
}

// Finding is a claim and all that has become of it.
type Finding struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Claim
	Pass        string `json:"pass,omitempty"`
	Dispatch    string `json:"dispatch"` // the run that filed it
	DuplicateOf string `json:"duplicate_of,omitempty"`
	Class       string `json:"class,omitempty"`
	Reopenings  int    `json:"reopenings,omitempty"` // since a person last accepted it
	// Escalated says why a finding that was accepted has come back to a person.
	Escalated string `json:"escalated,omitempty"`
	// Waived says that a person has set Reproduce aside.
	Waived bool `json:"waived,omitempty"`
	// Insisted says that a person has accepted it although it was obsolete.
	Insisted bool `json:"insisted,omitempty"`
	Fix      *Fix `json:"fix,omitempty"` // the latest
	// Independence is that of the verifier who gave the latest verdict.
	Independence Independence `json:"independence,omitempty"`
	History      []Step       `json:"history"`
}

// Step is one change of a finding's status.
type Step struct {
	Time     time.Time `json:"time"`
	Status   Status    `json:"status"`
	By       Role      `json:"by"`
	Dispatch string    `json:"dispatch,omitempty"`
	Note     string    `json:"note,omitempty"`
}

// Fix is the work of a remediator.
type Fix struct {
	Dispatch string   `json:"dispatch"`
	Box      string   `json:"box"`    // holds it until it has landed
	Digest   string   `json:"digest"` // of what this run changed
	Paths    []string `json:"paths"`  // what this run changed; the first hundred
	Patch    string   `json:"patch"`  // the start of that, as a unified diff
	Proof    *Proof   `json:"proof,omitempty"`
	// Landing says that its move to the audit's box has begun.
	Landing bool `json:"-"`
	// Landed says that it has become pending in the audit's box.
	Landed bool `json:"landed,omitempty"`
}

// Proof is what came of a finding's Reproduce.
type Proof struct {
	RedBefore  bool   `json:"red_before"`
	GreenAfter bool   `json:"green_after"`
	Detail     string `json:"detail,omitempty"`
}

// Waits reports whether the finding needs a person.
func (f *Finding) Waits() bool { return f.Status == Reported || f.Escalated != "" }

// NeedsFix reports whether the finding is due for a remediator.
func (f *Finding) NeedsFix() bool {
	return (f.Status == Accepted || f.Status == Reopened) && f.Escalated == ""
}

// NeedsProof reports whether closing depends on Reproduce.
func (f *Finding) NeedsProof() bool { return f.Reproduce != "" && !f.Waived }

// maxReopenings send a finding to a person.
const maxReopenings = 2

func (f *Finding) move(to Status, s Step) {
	s.Status = to
	f.Status, f.History = to, append(f.History, s)
}

func (f *Finding) reopen(s Step) {
	f.move(Reopened, s)
	if f.Reopenings++; f.Reopenings >= maxReopenings {
		f.Escalated = "it was reopened twice"
	}
}
