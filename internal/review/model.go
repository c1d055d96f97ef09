package review

import (
	"errors"
	"fmt"
	"slices"

	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/screen"
	"cordon/internal/text"
)

type mode uint8

const (
	browsing mode = iota
	helping
	askingApply
	askingQuit
	finished
)

// model is the screen's state. It knows nothing of terminals: keys go in
// through Press, and lines come out of View.
type model struct {
	set   *change.Set
	title string
	files []*file

	width, height int
	at            int    // the file on show
	lines, rows   []line // its diff, and that wrapped to the screen
	top, hunk     int    // the first row on show, and the hunk that y and n decide

	mode      mode
	message   string
	selection change.Selection // what the reviewer is asked about, or has confirmed
	err       error            // ends the review
}

// Run shows set, which must have changes, and returns what the reviewer has
// accepted and confirmed. That is nil if they left.
func Run(t *screen.Terminal, set *change.Set, title string) (change.Selection, error) {
	m := newModel(set, title)
	if err := errors.Join(t.Run(m), m.err); err != nil {
		return nil, err
	}
	return m.selection, nil
}

func newModel(set *change.Set, title string) *model {
	m := &model{set: set, title: title, width: 80, height: 24}
	for _, f := range patch.Files(set, true) {
		m.files = append(m.files, &file{File: f})
	}
	m.show(0)
	return m
}

func (m *model) file() *file { return m.files[m.at] }

func (m *model) fail(err error) {
	if err != nil {
		m.err, m.mode, m.selection = err, finished, nil
	}
}

func (m *model) show(i int) {
	if i < 0 || i >= len(m.files) {
		return
	}
	var err error
	m.at, m.top, m.hunk = i, 0, 0
	m.lines, err = m.file().diff(m.set)
	m.fail(err)
	m.Resize(m.width, m.height)
}

// Done implements screen.Model.
func (m *model) Done() bool { return m.mode == finished }

// Resize implements screen.Model.
func (m *model) Resize(width, height int) {
	m.width, m.height, m.rows = max(width, minWidth), max(height, minHeight), m.rows[:0]
	for _, l := range m.lines {
		for _, part := range screen.Wrap(l.text, m.width-gutter) {
			m.rows = append(m.rows, line{l.style, part, l.hunk})
		}
	}
	m.scroll(0)
}

// scroll moves the diff, and keeps the current hunk among those on show.
func (m *model) scroll(by int) {
	m.top = max(0, min(m.top+by, len(m.rows)-m.diffHeight()))
	if len(m.rows) > 0 {
		last := m.rows[min(m.top+m.diffHeight(), len(m.rows))-1]
		m.hunk = max(0, m.rows[m.top].hunk, min(m.hunk, last.hunk))
	}
}

func (m *model) goToHunk(i int) {
	if i < 0 || i >= len(m.file().verdicts) {
		return
	}
	if m.hunk, m.top = i, 0; i > 0 {
		m.top = slices.IndexFunc(m.rows, func(l line) bool { return l.hunk == i })
	}
	m.scroll(0)
}

// Press implements screen.Model.
func (m *model) Press(key string) {
	was := m.mode
	m.message, m.mode = "", browsing
	switch {
	case key == "ctrl-c", was == askingQuit && key == "y":
		m.mode, m.selection = finished, nil
	case was == askingApply && key == "y":
		m.mode = finished
	case was == browsing:
		m.move(key)
		m.act(key)
	default:
		m.selection = nil
	}
}

func (m *model) move(key string) {
	switch key {
	case "j", "down":
		m.scroll(1)
	case "k", "up":
		m.scroll(-1)
	case " ", "pgdn":
		m.scroll(m.diffHeight())
	case "b", "pgup":
		m.scroll(-m.diffHeight())
	case "g", "home":
		m.scroll(-len(m.rows))
	case "G", "end":
		m.scroll(len(m.rows))
	case "]":
		m.goToHunk(m.hunk + 1)
	case "[":
		m.goToHunk(m.hunk - 1)
	case "l", "right", "tab":
		m.show(m.at + 1)
	case "h", "left", "shift-tab":
		m.show(m.at - 1)
	}
}

func (m *model) act(key string) {
	switch key {
	case "y":
		m.decide(accepted, false)
	case "n":
		m.decide(rejected, false)
	case "!":
		m.file().released = true
		m.decide(accepted, true)
	case "a":
		m.decide(accepted, true)
	case "d":
		m.decide(rejected, true)
	case "A":
		m.acceptRest()
	case "enter":
		m.askApply()
	case "?":
		m.mode = helping
	case "q":
		if m.mode = finished; slices.ContainsFunc(m.files, func(f *file) bool { return f.has(accepted) }) {
			m.mode, m.message = askingQuit, "Leave without applying what you accepted? y/n"
		}
	}
}

// decide settles the current hunk or file, and moves on.
func (m *model) decide(v verdict, whole bool) {
	f := m.file()
	if why := f.obstacle(); v == accepted && why != "" {
		m.message = why
		return
	}
	if f.verdicts[m.hunk] = v; whole {
		f.decideAll(v)
	}
	switch {
	case !whole && m.hunk+1 < len(f.verdicts):
		m.goToHunk(m.hunk + 1)
	case m.at+1 < len(m.files):
		m.show(m.at + 1)
	default:
		m.message = "That was the last file. Enter applies what you accepted."
	}
}

func (m *model) acceptRest() {
	left := 0
	for _, f := range m.files {
		if f.obstacle() != "" {
			left++
			continue
		}
		m.fail(f.count(m.set))
		for i, v := range f.verdicts {
			if v == undecided {
				f.verdicts[i] = accepted
			}
		}
	}
	if left > 0 {
		m.message = "Left out " + text.Count(left, "held or conflicting file") + "."
	}
}

func (m *model) askApply() {
	sel := change.Selection{}
	var files, partial, held int
	for _, f := range m.files {
		if err := f.addTo(sel, m.set); err != nil {
			m.fail(err)
			return
		}
		files, partial, held = files+one(f.has(accepted)), partial+one(f.partial()), held+one(f.Held && f.has(accepted))
	}
	if err := m.set.Check(sel); err != nil {
		m.message = err.Error()
		return
	}
	if files == 0 {
		m.message = "Nothing is accepted yet."
		return
	}
	m.message = "Apply " + text.Count(files, "file")
	if partial > 0 {
		m.message += fmt.Sprintf(", %d in part", partial)
	}
	if held > 0 {
		m.message += fmt.Sprintf(", %d held", held)
	}
	m.mode, m.selection, m.message = askingApply, sel, m.message+"? The rest stays pending. y/n"
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
