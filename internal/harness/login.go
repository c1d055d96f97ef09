package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/sys"
)

const (
	// refreshMargin is shorter than the five minutes that the CLIs allow, so
	// one that is running on the host gets there first.
	refreshMargin  = 2 * time.Minute
	refreshTimeout = 30 * time.Second
	// refreshPause keeps a box from making the supervisor flood the provider.
	refreshPause = 10 * time.Second
	lockTimeout  = 90 * time.Second
)

// never is the expiry of a placeholder.
func never() time.Time { return time.Now().AddDate(10, 0, 0) }

// A loginFormat is how one CLI keeps a subscription's tokens.
type loginFormat interface {
	read(doc document) tokens
	request(doc document) refreshRequest
	update(doc document, a refreshAnswer)
	// locks returns the CLI's own, given the directory of its login.
	locks(dir string) []lock
}

type tokens struct {
	access, refresh string
	expires         time.Time // zero if unknown
}

func (t tokens) lasts(d time.Duration) bool { return t.expires.IsZero() || time.Until(t.expires) > d }

type refreshRequest struct {
	GrantType    string `json:"grant_type"`
	RefreshToken string `json:"refresh_token"`
	ClientID     string `json:"client_id"`
	Scope        string `json:"scope,omitempty"`
}

type refreshAnswer struct {
	AccessToken  string  `json:"access_token"`
	RefreshToken string  `json:"refresh_token"`
	IDToken      string  `json:"id_token"`
	ExpiresIn    float64 `json:"expires_in"`
}

// login is a subscription in the user's own file. That file is the only copy:
// a refresh token works once, so it is read anew for every request.
type login struct {
	path     string
	format   loginFormat
	tokenURL string
	again    string // the command that logs in
	home     userHome
	client   func() *http.Client

	mu      sync.Mutex
	tried   time.Time // when a refresh last ended
	failure error     // and how
	// unsaved is an answer that could not be written, and spent the refresh
	// token that it cost.
	unsaved *refreshAnswer
	spent   string

	exchanging sync.Mutex // held from a refresh's request until it is saved
	closed     bool
}

// subscribe grants a login, whose file now holds doc.
func (r *preparation) subscribe(name string, to route, placeholder string, doc document, l *login) {
	l.home, l.client, r.login = r.home, r.host.HTTP, l
	t := l.format.read(doc)
	r.grant(name, to, placeholder, l.token, t.access, t.refresh)
	for _, value := range []string{t.access, t.refresh} {
		if len(value) >= minKnown {
			r.values[value] = masked
		}
	}
}

func checkTokenURL(raw string) error {
	if u, err := url.Parse(raw); err == nil {
		if _, local := loopback(u.Hostname()); u.Scheme == "https" || u.Scheme == "http" && local {
			return nil
		}
	}
	return errors.New("a refresh token goes only over HTTPS, or to loopback")
}

func (l *login) close() {
	l.exchanging.Lock()
	defer l.exchanging.Unlock()
	l.closed = true
}

// token returns an access token that is good now. Its errors are for the box.
func (l *login) token(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, t, err := l.load()
	if err != nil || l.unsaved == nil && t.lasts(refreshMargin) {
		return t.access, err
	}
	if time.Since(l.tried) > refreshPause {
		if l.failure = l.refresh(ctx); ctx.Err() == nil {
			l.tried = time.Now()
		}
		// Even after a failure: a CLI that takes no lock may have won the race.
		if _, t, err = l.load(); err != nil {
			return "", err
		}
	}
	if l.failure != nil && !t.lasts(0) {
		return "", fmt.Errorf("the login has expired and could not be refreshed: %w. The user can run `%s` on the host", l.failure, l.again)
	}
	return t.access, nil
}

func (l *login) load() (document, tokens, error) {
	doc, _, err := l.home.document(l.path)
	if err != nil {
		return nil, tokens{}, err
	}
	if l.unsaved != nil && l.format.read(doc).refresh == l.spent {
		l.format.update(doc, *l.unsaved)
	} else {
		l.unsaved = nil
	}
	t := l.format.read(doc)
	if t.access == "" {
		return nil, t, fmt.Errorf("the user has logged out, and can run `%s` on the host", l.again)
	}
	return doc, t, nil
}

func (l *login) refresh(ctx context.Context) error {
	dir, err := l.home.resolve(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	// The kernel's lock on the directory orders supervisors, whatever their
	// state directories, and lets only one at a time break a stale lock.
	for _, take := range append([]lock{fileLock(dir)}, l.format.locks(dir)...) {
		release, err := take(waiting)
		if err != nil {
			return err
		}
		defer release()
	}
	l.exchanging.Lock()
	defer l.exchanging.Unlock()
	if l.closed {
		return errors.New("the run has ended")
	}

	doc, t, err := l.load()
	if err != nil || l.unsaved == nil && t.lasts(refreshMargin) {
		return err
	}
	// Find out that the answer can be saved before the token is spent on it.
	next, err := l.stage()
	if err != nil {
		return fmt.Errorf("a new one could not be saved: %w", err)
	}
	defer next.discard()
	if !t.lasts(refreshMargin) {
		// The box can hang up, but that must not lose the answer.
		answer, err := l.exchange(context.WithoutCancel(ctx), doc, t.refresh)
		if err != nil {
			return err
		}
		if l.unsaved == nil {
			l.spent = t.refresh
		}
		l.unsaved = &answer
	}
	// What was written meanwhile stays, and a new login wins over this one.
	if doc, _, err = l.load(); err != nil || l.unsaved == nil {
		return err
	}
	if err := next.commit(doc); err != nil {
		return err
	}
	l.unsaved = nil
	return nil
}

func (l *login) exchange(ctx context.Context, doc document, refreshToken string) (a refreshAnswer, err error) {
	if refreshToken == "" {
		return a, errors.New("it has no refresh token")
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	ask := l.format.request(doc)
	ask.GrantType, ask.RefreshToken = "refresh_token", refreshToken
	body, _ := json.Marshal(ask) // strings alone
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.tokenURL, bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "cordon")
	client := *l.client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()
	// The body may repeat the token, so none of it goes into an error.
	if resp.StatusCode != http.StatusOK {
		return a, fmt.Errorf("%s answered with status %d", req.URL.Host, resp.StatusCode)
	}
	// One field of an odd type must not cost the tokens beside it.
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&a)
	if strings.TrimSpace(a.AccessToken) == "" {
		return a, fmt.Errorf("%s answered without a token", req.URL.Host)
	}
	a.RefreshToken = cmp.Or(a.RefreshToken, refreshToken)
	return a, nil
}

// staged is the file that will replace the login.
type staged struct {
	*os.File
	target string
}

// stage makes it beside the file that the user's links lead to, with that
// file's mode and owner, and with room for the answer.
func (l *login) stage() (*staged, error) {
	target, err := l.home.resolve(l.path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(filepath.Dir(target), ".cordon-login-")
	if err != nil {
		return nil, err
	}
	s := &staged{f, target}
	if owner, ok := info.Sys().(*sys.Stat); ok && os.Geteuid() == 0 {
		err = f.Chown(int(owner.Uid), int(owner.Gid))
	}
	_, writeErr := f.Write(make([]byte, info.Size()+16<<10))
	if err := errors.Join(err, writeErr, f.Chmod(info.Mode().Perm())); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *staged) commit(doc document) error {
	data, err := doc.encode(".json")
	if err != nil {
		return err
	}
	_, err = s.WriteAt(data, 0)
	if err := errors.Join(err, s.Truncate(int64(len(data))), s.Sync()); err != nil {
		return err
	}
	if err := os.Rename(s.Name(), s.target); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(s.target)); err == nil {
		_ = dir.Sync() // the login is saved, whether or not this is supported
		_ = dir.Close()
	}
	return nil
}

func (s *staged) discard() {
	_ = s.Close()
	_ = os.Remove(s.Name())
}
