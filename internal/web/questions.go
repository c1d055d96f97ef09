package web

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/control"
	"cordon/internal/fault"
)

type questionJSON struct {
	Box     string    `json:"box"`
	Digest  string    `json:"digest"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Reason  string    `json:"reason"`
	Asked   time.Time `json:"asked"`
	Expires time.Time `json:"expires"`
}

type questionsJSON struct {
	Questions []questionJSON `json:"questions"`
	Problems  []string       `json:"problems,omitempty"`
}

type answerJSON struct {
	Digest  string        `json:"digest"`
	Allowed *bool         `json:"allowed"`
	Scope   approve.Scope `json:"scope"`
}

func (s *Server) listQuestions(*http.Request) (questionsJSON, error) {
	out := questionsJSON{Questions: []questionJSON{}}
	boxes := s.boxes()
	asked := make([]*inquiry, len(boxes))
	for i, b := range boxes {
		asked[i] = s.inquiries.ask(b.Path)
	}
	for i, b := range boxes {
		waiting, err := asked[i].wait()
		if b.Root != "" {
			err = errors.Join(err, s.audience.attend(b))
		}
		if err != nil {
			out.Problems = append(out.Problems, "box "+boxID(b)+": "+err.Error())
		}
		for _, q := range waiting {
			out.Questions = append(out.Questions, questionJSON{boxID(b), q.Digest, q.Action, q.Subject, q.Reason, q.Asked, q.Expires})
		}
	}
	slices.SortStableFunc(out.Questions, func(a, b questionJSON) int { return a.Asked.Compare(b.Asked) })
	return out, nil
}

func (s *Server) answerQuestion(r *http.Request, in answerJSON) (none struct{}, err error) {
	if in.Digest == "" || in.Allowed == nil {
		return none, fault.Usage("an answer needs the question's digest, and allowed")
	}
	if in.Scope == "" {
		in.Scope = approve.Once
	}
	b, err := s.boxOf(r)
	if err != nil {
		return none, err
	}
	return none, control.Answer(b.Path, in.Digest, *in.Allowed, in.Scope)
}

// inquiries has the latest inquiry to each box. A run that is suspended does not
// answer, and must not hold up the page or the other boxes' questions.
type inquiries struct {
	mu     sync.Mutex
	latest map[string]*inquiry
}

type inquiry struct {
	late        time.Time
	done        chan struct{}
	before, now []approve.Pending
	err         error
}

func (q *inquiries) ask(dir string) *inquiry {
	const patience = 2 * time.Second
	q.mu.Lock()
	defer q.mu.Unlock()
	next := &inquiry{late: time.Now().Add(patience), done: make(chan struct{})}
	if last := q.latest[dir]; last != nil {
		select {
		case <-last.done:
			next.before = last.now
		default:
			return last
		}
	} else if q.latest == nil {
		q.latest = map[string]*inquiry{}
	}
	q.latest[dir] = next
	go func() {
		defer close(next.done)
		waiting, err := control.List(dir)
		next.now, next.err = waiting.Questions, err
	}()
	return next
}

// wait makes do with the answer before, once this one is late.
func (q *inquiry) wait() ([]approve.Pending, error) {
	select {
	case <-q.done:
	case <-time.After(time.Until(q.late)):
	}
	select {
	case <-q.done:
		return q.now, q.err
	default:
		return q.before, errors.New("a run does not answer; it may be suspended")
	}
}

// lingering is how long a look at the questions counts as listening for them.
// A browser wakes a hidden tab only once a minute.
const lingering = 90 * time.Second

// audience tells the runs of each project that there is somebody to ask, for as
// long as somebody looks. A server that nobody watches must not make runs wait.
type audience struct {
	mu       sync.Mutex
	projects map[string]io.Closer
	timer    *time.Timer
}

func (a *audience) attend(b *box.Box) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		a.projects, a.timer = map[string]io.Closer{}, time.AfterFunc(lingering, a.leave)
	}
	if a.timer.Reset(lingering); a.projects[b.Root] != nil {
		return nil
	}
	listening, err := b.Approvals().Listen("")
	if err == nil {
		a.projects[b.Root] = listening
	}
	return err
}

func (a *audience) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, listening := range a.projects {
		_ = listening.Close()
	}
	clear(a.projects)
}
