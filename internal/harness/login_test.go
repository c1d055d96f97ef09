package harness

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/mockmodel"
)

// handlerTransport answers every URL in the process, as a real transport
// would: not once the request is cancelled.
type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// subscriber is a user whose login has expired.
type subscriber struct {
	*rig
	command, file string
	format        loginFormat
	provider      *mockmodel.Login
}

func eachLogin(t *testing.T, test func(t *testing.T, s *subscriber)) {
	for _, s := range []subscriber{{command: "claude", file: claudeLogin, format: claudeFormat{}}, {command: "codex", file: codexLogin, format: codexFormat{}}} {
		t.Run(s.command, func(t *testing.T) {
			s.rig, s.provider = newRig(t), mockmodel.NewLogin(nil, time.Now().Add(-time.Hour))
			s.client = &http.Client{Transport: handlerTransport{s.provider}}
			s.save(s.provider.Issued()[0])
			test(t, &s)
		})
	}
}

func (s *subscriber) save(t mockmodel.Tokens) {
	content := fmt.Sprintf(`{"novel":12345678901234567890,"tokens":{"id_token":%q,"access_token":%q,"refresh_token":%q,"novel":"<kept>"}}`, t.ID, t.Access, t.Refresh)
	if s.command == "claude" {
		content = fmt.Sprintf(`{"novel":12345678901234567890,"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":%d,"scopes":["a","b"],"novel":"<kept>"}}`,
			t.Access, t.Refresh, t.Expires.UnixMilli())
	}
	s.write(s.file, content)
}

func (s *subscriber) saved() string {
	data, err := os.ReadFile(s.home + "/" + s.file)
	must(s.t, err)
	return string(data)
}

// supervisor returns the source of tokens of a new run.
func (s *subscriber) supervisor() func(context.Context) (string, error) {
	return s.start(s.command).Grants[0].Value
}

func fresh() mockmodel.Tokens { return mockmodel.NewLogin(nil, time.Now().Add(time.Hour)).Issued()[0] }

func TestManySupervisorsRefreshOnce(t *testing.T) {
	eachLogin(t, func(t *testing.T, s *subscriber) {
		path, kept := s.home+"/"+s.file, s.home+"/vault.json"
		must(t, os.Rename(path, kept))
		must(t, os.Symlink(kept, path))
		must(t, os.Chmod(kept, 0o640))
		var sources []func(context.Context) (string, error)
		for range 6 {
			sources = append(sources, s.supervisor())
		}
		if n := len(s.provider.Refreshes()); n != 0 {
			t.Fatalf("%d refreshes before any use", n)
		}
		s.provider.Refreshing = func() { time.Sleep(100 * time.Millisecond) } // lets the others arrive
		var wg sync.WaitGroup
		for _, source := range append(sources, sources...) {
			wg.Go(func() {
				if token, err := source(t.Context()); err != nil || token != s.provider.Issued()[1].Access {
					t.Errorf("got %q, %v", token, err)
				}
			})
		}
		wg.Wait()
		want := map[string]string{"claude": "platform.claude.com/v1/oauth/token a b", "codex": "auth.openai.com/oauth/token "}[s.command]
		if got := s.provider.Refreshes(); len(got) != 1 || got[0].Host+got[0].Path+" "+got[0].Scope != want {
			t.Fatalf("refreshes: %+v", got)
		}
		for _, part := range []string{s.provider.Issued()[1].Refresh, "12345678901234567890", "<kept>"} {
			if !strings.Contains(s.saved(), part) {
				t.Errorf("no %s in %s", part, s.saved())
			}
		}
		info, err := os.Stat(kept)
		must(t, err)
		target, _ := os.Readlink(path)
		litter, _ := filepath.Glob(s.home + "/.c[lo][ar]*[-.]l*")
		if info.Mode() != 0o640 || target != kept || len(litter) > 0 {
			t.Errorf("mode %v, link to %q, left behind %v", info.Mode(), target, litter)
		}
	})
}

func TestRefreshWaitsForTheCLIsOwnLock(t *testing.T) {
	for i := range 2 {
		eachLogin(t, func(t *testing.T, s *subscriber) {
			held := map[string][]lock{
				"claude": {dirLock(s.home + "/.claude/.oauth_refresh.lock"), dirLock(s.home + "/.claude.lock")},
				"codex":  {fileLock(s.home + "/.codex/auth.lock"), fileLock(s.home + "/.codex/auth.json.lock")},
			}[s.command][i]
			release, err := held(t.Context())
			must(t, err)
			source := s.supervisor()
			short, cancel := context.WithTimeout(t.Context(), 3*lockPoll)
			defer cancel()
			if _, err := source(short); err == nil || !strings.Contains(err.Error(), "another program holds") {
				t.Errorf("got %v", err)
			}
			// The holder refreshes while the supervisor waits.
			theirs, done := fresh(), make(chan string)
			go func() {
				token, _ := source(t.Context())
				done <- token
			}()
			time.Sleep(2 * lockPoll)
			s.save(theirs)
			release()
			if token := <-done; token != theirs.Access || len(s.provider.Refreshes()) != 0 {
				t.Errorf("got %q after %v", token, s.provider.Refreshes())
			}
		})
	}
}

func TestStaleLockIsBroken(t *testing.T) {
	path, long := t.TempDir()+"/lock", time.Now().Add(-2*lockStale)
	must(t, os.Mkdir(path, 0o700))
	must(t, os.Chtimes(path, long, long))
	ctx, cancel := context.WithTimeout(t.Context(), lockStale/2)
	defer cancel()
	release, err := dirLock(path)(ctx)
	must(t, err)
	release()
}

func TestRefreshSurvivesTheEndOfTheRun(t *testing.T) {
	eachLogin(t, func(t *testing.T, s *subscriber) {
		setup := s.start(s.command)
		ctx, hangUp := context.WithCancel(t.Context())
		s.provider.Refreshing = func() { hangUp(); time.Sleep(100 * time.Millisecond) }
		done := make(chan struct{})
		go func() {
			_, _ = setup.Grants[0].Value(ctx)
			close(done)
		}()
		<-ctx.Done()
		setup.Close()
		if !strings.Contains(s.saved(), s.provider.Issued()[1].Refresh) {
			t.Error("the new refresh token is lost")
		}
		<-done
	})
}

func TestLoginMadeDuringARefreshWins(t *testing.T) {
	eachLogin(t, func(t *testing.T, s *subscriber) {
		theirs := fresh()
		s.provider.Refreshing = func() { s.save(theirs) }
		if token, err := s.supervisor()(t.Context()); err != nil || token != theirs.Access || !strings.Contains(s.saved(), theirs.Refresh) {
			t.Errorf("got %q, %v, with %s", token, err, s.saved())
		}
	})
}

func TestFailedRefreshChangesNothing(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusTemporaryRedirect, http.StatusOK} {
		eachLogin(t, func(t *testing.T, s *subscriber) {
			calls := 0
			s.client.Transport = handlerTransport{http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls++
				w.Header().Set("Location", "https://elsewhere.test/")
				http.Error(w, `{"error":"REAL"}`, status)
			})}
			source, before := s.supervisor(), s.saved()
			for range 3 {
				if _, err := source(t.Context()); err == nil || !strings.Contains(err.Error(), "login` on the host") || strings.Contains(err.Error(), "REAL") {
					t.Errorf("got %v", err)
				}
			}
			if calls != 1 || s.saved() != before {
				t.Errorf("%d calls, and the file is %s", calls, s.saved())
			}
			again := fresh()
			s.save(again)
			if token, err := source(t.Context()); token != again.Access {
				t.Errorf("after a new login: %v", err)
			}
			must(t, os.Remove(s.home+"/"+s.file))
			if _, err := source(t.Context()); err == nil || !strings.Contains(err.Error(), "logged out") {
				t.Errorf("after a logout: %v", err)
			}
		})
	}
}

func TestTokenIsNotSpentIfItsSuccessorCannotBeSaved(t *testing.T) {
	eachLogin(t, func(t *testing.T, s *subscriber) {
		// Not even root can make a longer name beside a file at the longest path.
		dir := s.home
		for len(dir) < 4085 {
			dir += "/dir"
		}
		writeFile(t, dir+"/f", s.saved())
		must(t, os.Remove(s.home+"/"+s.file))
		s.link(dir+"/f", s.file)
		if _, err := s.supervisor()(t.Context()); err == nil || !strings.Contains(err.Error(), "could not be saved") || len(s.provider.Refreshes()) != 0 {
			t.Errorf("got %v after %v", err, s.provider.Refreshes())
		}
	})
}
