package approve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a desk in a bubble, whose clock moves only when all else waits.
type rig struct {
	*Desk
	log     []journal.Event
	full    bool
	answers chan Answer
}

func inBubble(t *testing.T, c Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{answers: make(chan Answer, 1000)}
		c.Record = func(_ string, e journal.Event) error {
			if r.full {
				return errors.New("the disk is full")
			}
			r.log = append(r.log, e)
			return nil
		}
		r.Desk = NewDesk(c)
		defer r.Close()
		test(t, r)
	})
}

func (r *rig) ask(action, subject, run string) {
	go func() {
		answer, _ := r.Ask(context.Background(), Question{Action: action, Subject: subject, Run: run})
		r.answers <- answer
	}()
	synctest.Wait()
}

// want takes the answers so far, each spelled as its source, with a + for a yes.
func (r *rig) want(t *testing.T, waiting int, want string) {
	t.Helper()
	synctest.Wait()
	var got []string
	for len(r.answers) > 0 {
		a := <-r.answers
		got = append(got, map[bool]string{true: "+"}[a.Allowed]+string(a.By))
	}
	if n := len(r.Questions()); strings.Join(got, " ") != want || n != waiting {
		t.Fatalf("got %q with %d waiting, want %q with %d", got, n, want, waiting)
	}
}

func TestOnceCoversOneCommandAndCannotBeReplayed(t *testing.T) {
	inBubble(t, Config{Attended: true}, func(t *testing.T, r *rig) {
		r.ask("exec", "git push", "a")
		r.ask("exec", "git push", "a")
		r.want(t, 1, "")
		q := r.Questions()[0]
		if !errors.Is(r.Answer(q.ID, true, Once), ErrNoQuestion) {
			t.Fatal("a part of the digest was enough")
		}
		must(t, r.Answer(q.Digest, true, Once))
		r.want(t, 1, "+person")
		if !errors.Is(r.Answer(q.Digest, true, Once), ErrNoQuestion) {
			t.Fatal("an answer served twice")
		}
		time.Sleep(DefaultTimeout)
		r.want(t, 0, "timeout")
	})
}

func TestAnAnswerForTheRunHoldsForThatRunAndSubject(t *testing.T) {
	for allowed, want := range map[bool]string{true: "+person +person", false: "person person"} {
		inBubble(t, Config{Attended: true}, func(t *testing.T, r *rig) {
			r.ask("exec", "git push", "a")
			must(t, r.Answer(r.Questions()[0].Digest, allowed, ForRun))
			r.ask("exec", "git push", "a")
			r.ask("exec", "git push", "b")
			r.ask("exec", "git push -f", "a")
			r.ask("apply", "git push", "a")
			r.want(t, 3, want)
			r.Close()
			r.want(t, 0, "withdrawn withdrawn withdrawn")
		})
	}
}

func TestWhatCannotBeLoggedIsANo(t *testing.T) {
	store := &Store{t.TempDir()}
	inBubble(t, Config{Attended: true, Store: store}, func(t *testing.T, r *rig) {
		r.ask("network", "a.test:443", "")
		if r.full = true; r.Answer(r.Questions()[0].Digest, true, Always) == nil {
			t.Error("the answer was taken")
		}
		r.ask("network", "a.test:443", "")
		r.want(t, 0, " ")
	})
	if grants, _ := store.List(); len(grants) > 0 {
		t.Error("it was remembered")
	}
}

func TestWhoCountsAsSomebody(t *testing.T) {
	told, listening := false, false
	c := Config{Tell: func(context.Context, Pending) bool { return told }, Listening: func() bool { return listening }}
	inBubble(t, c, func(t *testing.T, r *rig) {
		for range 3 {
			r.ask("network", "loop", "")
		}
		if r.want(t, 0, "nobody nobody nobody"); len(r.log) != 2 {
			t.Errorf("the log has %d records, want one question and its answer", len(r.log))
		}
		leave := r.Attend(func() {})
		r.ask("network", "a", "")
		leave()
		r.ask("network", "b", "")
		listening = true
		r.ask("network", "c", "")
		listening, told = false, true
		r.ask("network", "d", "")
		r.want(t, 3, "nobody")
	})
}

func TestLimits(t *testing.T) {
	inBubble(t, Config{Attended: true, Timeout: time.Second}, func(t *testing.T, r *rig) {
		r.ask("exec", strings.Repeat("x", MaxSubject+1), "")
		for i := range maxWaiting + 1 {
			r.ask("network", fmt.Sprint(i), "")
		}
		for range maxPaused - maxWaiting + 1 {
			r.ask("network", "0", "")
		}
		r.want(t, maxWaiting, "limit limit limit")
		time.Sleep(time.Second)
		r.want(t, 0, strings.TrimSpace(strings.Repeat("timeout ", maxPaused)))
		for i := range maxPerMinute - maxWaiting + 1 {
			r.ask("network", fmt.Sprint(i), "")
		}
		r.want(t, maxPerMinute-maxWaiting, "limit")
		time.Sleep(2 * time.Minute)
		r.ask("network", "later", "")
		r.want(t, 1, strings.TrimSpace(strings.Repeat("timeout ", maxPerMinute-maxWaiting)))
	})
}

func TestTheDigestCoversAllThatIsShown(t *testing.T) {
	d := NewDesk(Config{Redact: func(s string) string { return strings.ReplaceAll(s, "hunter2", "[KEY]") }})
	rapid.Check(t, func(t *rapid.T) {
		q := Question{Action: "exec", Subject: string(rapid.SliceOf(rapid.Byte()).Draw(t, "subject")) + " hunter2 tail"}
		p := d.newTicket(q, topicOf(q)).Pending
		if !p.Intact() || !strings.HasSuffix(p.Short(), " [KEY] tail") || strings.ContainsAny(p.Subject, "\x1b\r\n\u202e") {
			t.Fatalf("it is shown as %q", p.Subject)
		}
		field := rapid.SampledFrom([]*string{&p.ID, &p.Nonce, &p.Action, &p.Subject, &p.Reason}).Draw(t, "field")
		if *field += "x"; p.Intact() {
			t.Fatal("a change went unseen")
		}
	})
}

func TestAStoreOfVersion1(t *testing.T) {
	store := &Store{t.TempDir()}
	must(t, os.CopyFS(store.Dir, os.DirFS("testdata/v1")))
	grants, err := store.List()
	if must(t, err); len(grants) != 1 || grants[0].Subject != "example.com:443" {
		t.Fatalf("it lists %+v", grants)
	}
	inBubble(t, Config{Store: store}, func(t *testing.T, r *rig) {
		r.ask("network", "example.com:443", "")
		r.ask("network", "example.com:80", "")
		r.want(t, 0, "+remembered nobody")
		path := filepath.Join(store.Dir, topicOf(Question{Action: "network", Subject: "example.com:443"}).fileName())
		for content, want := range map[string]string{"": "damaged", `{"version":2}`: "newer"} {
			must(t, os.WriteFile(path, []byte(content), 0o600))
			if a, err := r.Ask(t.Context(), Question{Action: "network", Subject: "example.com:443"}); a.Allowed || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("with %q: %+v, %v", content, a, err)
			}
		}
		if found, err := store.Revoke(grants[0].ID); !found || err != nil {
			t.Fatal(found, err)
		}
		r.ask("network", "example.com:443", "")
		r.want(t, 0, "nobody")
	})
}

func TestAListenerCountsForItsBoxes(t *testing.T) {
	store := &Store{t.TempDir()}
	one, err := store.Listen("one")
	if must(t, err); !store.Listening("one") || store.Listening("two") {
		t.Error("a listener to one box is not counted for just that")
	}
	all, err := store.Listen("")
	if must(t, err); !store.Listening("two") {
		t.Error("a listener to all is not counted")
	}
	if must(t, errors.Join(one.Close(), all.Close())); store.Listening("one") {
		t.Error("one that has gone is counted")
	}
}
