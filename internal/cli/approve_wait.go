package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"cordon/internal/approve"
	"cordon/internal/journal"
)

// lookEvery is how often a listener looks for questions.
const lookEvery = 200 * time.Millisecond

func (p *approver) interactive() bool { return !p.json && p.canPrompt() && isTerminal(p.stdout) }

// listen is approve --wait. It goes on until it is interrupted.
func (p *approver) listen() error {
	listening, err := p.project.Approvals().Listen(p.only)
	if err != nil {
		return err
	}
	defer listening.Close()
	p.note("listening for questions; Ctrl-C ends that")
	seen, trouble := map[string]bool{}, ""
	for ; ; time.Sleep(lookEvery) {
		// Questions wait for a listener, so one that nobody reads has to go.
		if err := p.stdout.check(); err != nil {
			return err
		}
		w, err := p.waiting()
		if err == nil {
			maps.DeleteFunc(seen, func(digest string, _ bool) bool { return !w.has(digest) })
		} else if err.Error() != trouble {
			trouble = err.Error()
			p.printError(err)
		}
		for _, q := range w.Questions {
			if seen[q.Digest] {
				continue
			}
			if err := p.announce(q, seen); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
}

func (w waitingJSON) has(digest string) bool {
	return slices.ContainsFunc(w.Questions, func(q approve.Notice) bool { return q.Digest == digest })
}

func (p *approver) announce(q approve.Notice, seen map[string]bool) error {
	seen[q.Digest] = true
	switch {
	case p.interactive():
		return p.put(q)
	case p.json:
		line, err := json.Marshal(q)
		if err == nil {
			_, err = p.stdout.Write(append(journal.AppendInert(nil, line), '\n'))
		}
		return err
	}
	printQuestion(p.stdout, q)
	return nil
}

// goThrough puts each question in turn, until none is left that is not in seen.
func (p *approver) goThrough(seen map[string]bool) error {
	for {
		w, _ := p.waiting() // the caller reports a box that does not answer
		i := slices.IndexFunc(w.Questions, func(q approve.Notice) bool { return !seen[q.Digest] })
		if i < 0 {
			return nil
		}
		if err := p.announce(w.Questions[i], seen); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// put prompts for one question, for as long as it waits.
func (p *approver) put(q approve.Notice) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(lookEvery) {
			if w, err := p.waiting(); err == nil && !w.has(q.Digest) {
				cancel()
			}
		}
	}()
	answer, err := p.prompt(ctx, q)
	if err == nil {
		err = p.answer(q, answer)
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, approve.ErrNoQuestion):
		p.notef("question %s is no longer waiting", q.ID)
		// An answer that was meant for it must not fall to the next.
		time.Sleep(time.Second)
	case !errors.Is(err, errSkipped):
		return err
	}
	return nil
}
