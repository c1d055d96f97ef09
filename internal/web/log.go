package web

import (
	"errors"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

const (
	mostRecords = 1000     // in one answer
	maxSummary  = 2 << 10  // bytes
	maxMessage  = 32 << 10 // bytes
	// maxHeld bounds the memory for one log. Its oldest records give way.
	maxHeld = 64 << 20
	// mostLogs are held at once.
	mostLogs = 4
)

// recordJSON is a record in words, which are escaped.
type recordJSON struct {
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	Run     string    `json:"run,omitempty"`
	Type    string    `json:"type"`
	Summary string    `json:"summary"`
	Text    string    `json:"text,omitempty"`
	Denied  bool      `json:"denied,omitempty"`

	plumbing bool
}

type logJSON struct {
	Records []recordJSON `json:"records"`
	More    bool         `json:"more"`
	First   int64        `json:"first"`
	Last    int64        `json:"last"`
	Problem string       `json:"problem,omitempty"`
}

// logQuery chooses the newest limit records that pass.
type logQuery struct {
	after, before, limit int64
	types                []string
	denied, brief        bool
	text                 string
}

func parseLogQuery(raw string) (logQuery, error) {
	q := logQuery{before: math.MaxInt64, limit: 200}
	values, err := url.ParseQuery(raw)
	numbers := map[string]*int64{"after": &q.after, "before": &q.before, "limit": &q.limit}
	switches := map[string]*bool{"denied": &q.denied, "brief": &q.brief}
	if err != nil {
		return q, fault.Usage("cannot read the query: %w", err)
	}
	for name := range values {
		switch value := values.Get(name); {
		case numbers[name] != nil:
			if *numbers[name], err = strconv.ParseInt(value, 10, 64); err != nil || *numbers[name] < 0 {
				return q, fault.Usage("%s takes a number, from 0 up", name)
			}
		case name == "type":
			q.types = strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ',' || r == ' ' })
		case switches[name] != nil:
			if *switches[name], err = strconv.ParseBool(value); err != nil {
				return q, fault.Usage("%s takes true or false", name)
			}
		case name == "text":
			q.text = strings.ToLower(value)
		default:
			return q, fault.Usage("the log has no parameter %.100q", name).Hint("it takes after, before, limit, type, denied, brief and text")
		}
	}
	if q.limit < 1 || q.limit > mostRecords {
		return q, fault.Usage("limit is from 1 to %d", mostRecords)
	}
	return q, nil
}

func (q logQuery) passes(r *recordJSON) bool {
	holds := func(s string) bool { return strings.Contains(strings.ToLower(s), q.text) }
	return r.Seq < q.before && (r.Denied || !q.denied && (!q.brief || !r.plumbing)) && (len(q.types) == 0 || slices.Contains(q.types, r.Type)) &&
		(q.text == "" || holds(r.Summary) || holds(r.Text))
}

func (s *Server) readLog(r *http.Request) (logJSON, error) {
	q, err := parseLogQuery(r.URL.RawQuery)
	if err != nil {
		return logJSON{}, err
	}
	b, err := s.boxOf(r)
	if err != nil {
		return logJSON{}, err
	}
	return s.timelines.of(b.Path).read(q), nil
}

// timelines holds the logs that were read last, the latest at the end.
type timelines struct {
	mu   sync.Mutex
	held []*heldLog
}

func (t *timelines) of(dir string) *heldLog {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &heldLog{dir: dir, follower: journal.Follower{Dir: dir}, room: maxHeld, toolRuns: map[string]bool{}}
	if i := slices.IndexFunc(t.held, func(l *heldLog) bool { return l.dir == dir }); i >= 0 {
		l = t.held[i]
		t.held = slices.Delete(t.held, i, i+1)
	} else if len(t.held) == mostLogs {
		t.held = slices.Delete(t.held, 0, 1)
	}
	t.held = append(t.held, l)
	return l
}

// heldLog is a log in words. Each of its lines is decoded once.
type heldLog struct {
	dir  string
	room int

	mu       sync.Mutex
	follower journal.Follower
	records  []recordJSON
	size     int
	toolRuns map[string]bool // those under way, and whether each has started its program
}

func (l *heldLog) read(q logQuery) logJSON {
	l.mu.Lock()
	defer l.mu.Unlock()
	out := logJSON{Records: []recordJSON{}}
	err := l.follower.Next(l.add)
	if err != nil && len(l.records) > 0 { // the box may have been removed and made again
		l.follower, l.records, l.size = journal.Follower{Dir: l.dir}, nil, 0
		err = l.follower.Next(l.add)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		out.Problem = err.Error()
	}
	if len(l.records) > 0 {
		out.First, out.Last = l.records[0].Seq, l.records[len(l.records)-1].Seq
	}
	for i := len(l.records) - 1; i >= 0 && l.records[i].Seq > q.after && !out.More; i-- {
		if q.passes(&l.records[i]) {
			if out.More = int64(len(out.Records)) == q.limit; !out.More {
				out.Records = append(out.Records, l.records[i])
			}
		}
	}
	slices.Reverse(out.Records)
	return out
}

func (l *heldLog) add(r journal.Record) bool {
	record := recordJSON{
		Seq: r.Seq, Time: r.Time, Run: text.Escape(r.Run), Type: text.Escape(r.Event.Type()), Denied: timeline.Denied(r),
		Summary: text.Escape(clip(timeline.Summary(r), maxSummary)), Text: text.EscapeLines(clip(messageOf(r.Event), maxMessage)),
		plumbing: l.isPlumbing(r),
	}
	l.records, l.size = append(l.records, record), l.size+record.size()
	for l.size > l.room && len(l.records) > 1 {
		l.size -= l.records[0].size()
		l.records[0], l.records = recordJSON{}, l.records[1:]
	}
	return true
}

// isPlumbing reports whether r only says how an agent's tool was carried out. The
// tool and result records say what the call was, and what came of it.
func (l *heldLog) isPlumbing(r journal.Record) bool {
	begun, ofTool := l.toolRuns[r.Run]
	switch e := r.Event.(type) {
	case journal.Call:
		return true
	case journal.Start:
		if e.Purpose == "tool" {
			l.toolRuns[r.Run] = false
			return true
		}
	case journal.Exec:
		if ofTool && !begun {
			l.toolRuns[r.Run] = true
			return true
		}
	case journal.Exit:
		delete(l.toolRuns, r.Run)
		return ofTool
	}
	return false
}

func (r recordJSON) size() int {
	const fields = 112
	return fields + len(r.Run) + len(r.Type) + len(r.Summary) + len(r.Text)
}

// messageOf returns the running text of a conversation's record, of which a
// summary has only the beginning.
func messageOf(e journal.Event) (message string) {
	switch e := e.(type) {
	case journal.Prompt:
		if e.From == journal.FromUser {
			return e.Text
		}
	case journal.Reply:
		for _, part := range e.Parts {
			if part.Kind == journal.PartText {
				message += part.Text
			}
		}
	case journal.Result:
		return e.Text
	case journal.Stop:
		return e.Detail
	}
	return message
}

func clip(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + " … (" + text.Size(int64(len(s)-most)) + " more in cordon log --json)"
}
