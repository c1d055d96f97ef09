package web

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/fault"
)

const (
	linkLife = 10 * time.Minute
	// mostKept bounds the unused links, and the sessions. The oldest gives way.
	mostKept = 64
)

// Origin is a scheme, a host and a port, spelled as a browser's Origin header is.
type Origin string

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Origin) UnmarshalText(b []byte) error {
	given := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(string(b)), "/"))
	u, err := url.Parse(given)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || given != u.Scheme+"://"+u.Host ||
		strings.HasSuffix(given, ":") || strings.Trim(u.Host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]") != "" {
		return errors.New("want a scheme and an ASCII host with no path, as https://cordon.example.com")
	}
	usual := ":80"
	if u.Scheme == "https" {
		usual = ":443"
	}
	if bare := strings.TrimSuffix(given, usual); !strings.Contains(u.Hostname(), ":") || strings.HasPrefix(u.Host, "[") {
		*o = Origin(bare)
		return nil
	}
	return errors.New("an IPv6 address needs brackets, as http://[::1]:8080")
}

func (o Origin) host() string {
	_, host, _ := strings.Cut(string(o), "://")
	return host
}

// door decides which browsers are let in. It sets no cookie, since a browser would
// send that to every port of the host, those that boxes publish among them.
type door struct {
	origin Origin

	mu       sync.Mutex
	links    []link
	sessions []digest
}

// Secrets are compared by their digests, so that timing tells nothing of them.
type digest = [sha256.Size]byte

type link struct {
	code    digest
	expires time.Time
}

func keep[T any](list []T, item T) []T { return append(list[max(0, len(list)-mostKept+1):], item) }

// invite returns a link that works once. Its code is in the fragment, which no
// request, proxy log or Referer holds.
func (d *door) invite(now time.Time) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	code := rand.Text()
	d.links = keep(d.links, link{sha256.Sum256([]byte(code)), now.Add(linkLife)})
	return string(d.origin) + "/#code=" + code
}

// enter trades a link's code for a session's token.
func (d *door) enter(code string, now time.Time) (token string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	sum := sha256.Sum256([]byte(code))
	i := slices.IndexFunc(d.links, func(l link) bool { return l.code == sum && now.Before(l.expires) })
	if i < 0 {
		return "", false
	}
	d.links, token = slices.Delete(d.links, i, i+1), rand.Text()
	d.sessions = keep(d.sessions, sha256.Sum256([]byte(token)))
	return token, true
}

func (d *door) knows(r *http.Request) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return ok && slices.Contains(d.sessions, sha256.Sum256([]byte(token)))
}

// screen refuses a request that is for another host, or from another page.
func (d *door) screen(r *http.Request) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	opensPage := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
	switch {
	case !strings.EqualFold(r.Host, d.origin.host()):
		return fault.New("this server does not answer to that host name").Hint("use the link that `cordon serve` prints; behind a proxy or a tunnel, start it with --origin")
	case origin != string(d.origin) && (origin != "" || r.Method != http.MethodGet && r.Method != http.MethodHead),
		site != "" && site != "same-origin" && site != "none" && !opensPage:
		return fault.New("this server answers only its own page").Hint("a program can use its Unix socket")
	}
	return nil
}
