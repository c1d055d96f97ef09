// Package triage is the screen on which a person decides findings.
package triage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cordon/internal/audit/ledger"
	"cordon/internal/audit/results"
	"cordon/internal/screen"
	"cordon/internal/text"
)

type mode uint8

const (
	browsing mode = iota
	helping
	noting
	searching
	confirming
	finished
)

// maxTyped bounds a note or a search, in bytes.
const maxTyped = 2000

// Outcome is what a sitting has done, and left to do.
type Outcome struct{ Decided, Waiting int }

// row is a finding in the list.
type row struct {
	id, title string
	at        ledger.Locator
	severity  ledger.Severity
	status    ledger.Status
	waits     bool
	steps     int // the length of its history
}

type model struct {
	store   *ledger.Store
	project *results.Project

	width, height int
	rows          []row
	at            int             // the row on show
	detail        *results.Detail // of that row; nil if there is none
	lines         []screen.Line   // the detail, wrapped
	top           int             // the first of them on show
	all           bool            // also list what does not wait
	search, note  string
	// decided keeps this sitting's findings in the list, so that a slip can be mended.
	decided        map[string]bool
	waiting, total int

	mode    mode
	asked   ledger.Decision // while confirming
	message string
	err     error // ends the screen
}

// Run shows an audit's findings until the person leaves. Each decision is
// recorded as it is made, and a loop may run meanwhile.
func Run(t *screen.Terminal, store *ledger.Store, project *results.Project) (Outcome, error) {
	m := newModel(store, project)
	if m.err == nil && m.total > 0 {
		t.Period = 2 * time.Second
		err := t.Run(m)
		m.err = errors.Join(err, m.err)
	}
	return Outcome{len(m.decided), m.waiting}, m.err
}

func newModel(store *ledger.Store, project *results.Project) *model {
	m := &model{store: store, project: project, width: 80, height: 24, decided: map[string]bool{}}
	if m.refresh(); m.waiting == 0 {
		m.all = true
		m.refresh()
	}
	return m
}

// Done implements screen.Model.
func (m *model) Done() bool { return m.mode == finished }

func (m *model) look(at func(*ledger.Audit)) {
	if err := m.store.View(at); err != nil {
		m.err, m.mode = err, finished
	}
}

func (m *model) current() row {
	if m.at < len(m.rows) {
		return m.rows[m.at]
	}
	return row{}
}

// refresh reads the audit again. The finding on show stays, whatever has become
// of it, so that a key cannot land on another.
func (m *model) refresh() { m.list(m.current().id) }

// list makes the rows anew, with keep among them.
func (m *model) list(keep string) {
	was, search := m.current().id, strings.ToLower(m.search)
	m.look(func(a *ledger.Audit) {
		m.rows, m.total, m.waiting = m.rows[:0], len(a.Findings), len(a.Waiting())
		for _, f := range a.Findings {
			if f.ID == keep || (m.all || f.Waits() || m.decided[f.ID]) && matches(f, search) {
				m.rows = append(m.rows, row{f.ID, f.Title, f.Locator, f.Severity, f.Status, f.Waits(), len(f.History)})
			}
		}
	})
	slices.SortStableFunc(m.rows, func(x, y row) int { return x.severity.Rank() - y.severity.Rank() })
	m.show(slices.IndexFunc(m.rows, func(r row) bool { return r.id == was }))
}

func matches(f *ledger.Finding, search string) bool {
	if search == "" {
		return true
	}
	words := strings.Join([]string{f.ID, string(f.Severity), string(f.Status), f.Locator.String(), f.Title, f.Class, f.Kind}, " ")
	return strings.Contains(strings.ToLower(words), search)
}

func (m *model) show(i int) {
	m.at = max(0, min(i, len(m.rows)-1))
	switch now := m.current(); {
	case now.id == "":
		m.detail = nil
	case m.detail == nil || m.detail.ID != now.id:
		m.top, m.note = 0, ""
		fallthrough
	case len(m.detail.History) != now.steps:
		m.look(func(a *ledger.Audit) { m.detail = results.Describe(a, a.Finding(now.id), m.project) })
	}
	m.Resize(m.width, m.height)
}

// Resize implements screen.Model.
func (m *model) Resize(width, height int) {
	m.width, m.height, m.lines = max(width, minWidth), max(height, minHeight), m.lines[:0]
	if m.detail != nil {
		for _, l := range m.detail.Lines() {
			for _, part := range screen.Wrap(l.Text, m.width) {
				m.lines = append(m.lines, screen.Line{Style: l.Style, Text: part})
			}
		}
	}
	m.scroll(0)
}

func (m *model) scroll(by int) { m.top = max(0, min(m.top+by, len(m.lines)-m.detailHeight())) }

// Press implements screen.Model.
func (m *model) Press(key string) {
	switch was := m.mode; {
	case key == "ctrl-c":
		m.mode = finished
	case key == screen.Tick:
		if was == browsing {
			m.refresh()
		}
	case was == noting:
		m.edit(&m.note, key)
	case was == searching:
		m.edit(&m.search, key)
		m.list("")
	case was == browsing:
		m.message = ""
		m.move(key)
		m.act(key)
	default:
		if m.mode, m.message = browsing, ""; was == confirming && key == "y" {
			m.decide(m.asked)
		}
	}
}

func (m *model) edit(typed *string, key string) {
	switch character := strings.TrimPrefix(key, screen.Pasted); {
	case key == "enter":
		m.mode = browsing
	case key == "escape":
		m.mode, *typed = browsing, ""
	case key == "backspace":
		_, size := utf8.DecodeLastRuneInString(*typed)
		*typed = (*typed)[:len(*typed)-size]
	case len(*typed) >= maxTyped:
	case character == "enter" || character == "tab":
		*typed += " "
	case utf8.RuneCountInString(character) == 1:
		*typed += character
	}
}

func (m *model) move(key string) {
	switch key {
	case "j", "down":
		m.show(m.at + 1)
	case "k", "up":
		m.show(m.at - 1)
	case "pgdn":
		m.show(m.at + m.listHeight())
	case "pgup":
		m.show(m.at - m.listHeight())
	case "g", "home":
		m.show(0)
	case "G", "end":
		m.show(len(m.rows))
	case " ", "right":
		m.scroll(m.detailHeight() - 1)
	case "b", "left":
		m.scroll(1 - m.detailHeight())
	case "tab":
		m.all = !m.all
		m.list("")
	case "/":
		m.mode = searching
	case "escape":
		m.search, m.note = "", ""
		m.refresh()
	case "?":
		m.mode = helping
	case "q":
		m.mode = finished
	}
}

func (m *model) act(key string) {
	if m.detail == nil {
		return
	}
	verbs := map[string]ledger.Verb{"a": ledger.Accept, "r": ledger.Reject, "d": ledger.Defer, "w": ledger.Accept}
	d := ledger.Decision{ID: m.detail.ID, Verb: verbs[strings.ToLower(key)], Note: m.note}
	switch key {
	case "n":
		m.mode = noting
	case "a", "r", "d":
		m.decide(d)
	case "A", "R", "D":
		m.askClass(d)
	case "w":
		if m.message = "This finding has no check to set aside."; m.detail.Reproduce != "" {
			d.Waive = true
			m.mode, m.asked, m.message = confirming, d, "Accept it, and let it close without its check? y/n"
		}
	}
}

func (m *model) askClass(d ledger.Decision) {
	m.look(func(a *ledger.Audit) {
		if class := a.Class(a.Finding(d.ID).Class); class != nil {
			d.ID = class.ID
			d.Among = a.Covered(d) // one that joins before the answer was not asked about
		}
	})
	switch {
	case m.err != nil:
	case d.ID == m.detail.ID:
		m.message = "This finding is in no class."
	case len(d.Among) == 0:
		m.message = "Nothing in " + d.ID + " is left to decide."
	default:
		m.mode, m.asked, m.message = confirming, d, fmt.Sprintf("Mark %s of %s as %s? y/n", text.Count(len(d.Among), "finding"), d.ID, d.Verb.Status())
	}
}

// decide records a decision, and moves on to the next finding that waits.
func (m *model) decide(d ledger.Decision) {
	result, err := m.store.Write(ledger.Entry{Triage: &d})
	switch {
	case err != nil:
		m.message = err.Error()
	case result.Repeat:
		m.message = d.ID + " needs no such decision."
	default:
		if d.Among == nil {
			m.decided[d.ID] = true
		}
		for _, id := range result.Decided {
			m.decided[id] = true
		}
		m.note, m.message = "", fmt.Sprintf("%s %s.", d.ID, d.Verb.Status())
	}
	if m.refresh(); err != nil || result.Repeat {
		return
	}
	for step := range m.rows {
		if i := (m.at + step) % len(m.rows); m.rows[i].waits {
			m.show(i)
			return
		}
	}
	m.message += " Nothing in this list waits; q leaves."
}
