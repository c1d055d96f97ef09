package mockmodel

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Account is the ChatGPT account that a Login's tokens belong to.
const Account = "account-mock"

// Tokens is one generation of a login. The access and ID tokens are JWTs with
// the claims that Codex reads.
type Tokens struct {
	Access, Refresh, ID string
	Expires             time.Time
}

// Login is a provider with subscriptions. It serves the token endpoint, at
// any path that ends in /oauth/token, and passes on the other requests that
// bear the current access token. As at the real ones, a refresh token works
// only once.
type Login struct {
	// Refreshing, if set, is called before each refresh is answered.
	Refreshing func()

	next     http.Handler
	mu       sync.Mutex
	issued   []Tokens
	requests []Refresh
}

// Refresh is a request to the token endpoint.
type Refresh struct {
	Host, Path string `json:"-"`
	GrantType  string `json:"grant_type"`
	Token      string `json:"refresh_token"`
	ClientID   string `json:"client_id"`
	Scope      string `json:"scope"`
}

// NewLogin returns a provider whose first access token ends at the given time.
func NewLogin(next http.Handler, expires time.Time) *Login {
	return &Login{next: next, issued: []Tokens{newTokens(expires)}}
}

func newTokens(expires time.Time) Tokens {
	jwt := func() string {
		b64 := base64.RawURLEncoding.EncodeToString
		claims := fmt.Sprintf(`{"exp":%d,"email":"user@example.test","https://api.openai.com/auth":{"chatgpt_plan_type":"pro","chatgpt_account_id":%q}}`, expires.Unix(), Account)
		return b64([]byte(`{"alg":"RS256"}`)) + "." + b64([]byte(claims)) + "." + rand.Text()
	}
	return Tokens{Access: jwt(), Refresh: "refresh-" + rand.Text(), ID: jwt(), Expires: expires}
}

// Issued returns every generation of tokens, the oldest first.
func (l *Login) Issued() []Tokens {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.issued)
}

// Refreshes returns every request to the token endpoint, also those refused.
func (l *Login) Refreshes() []Refresh {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}

func (l *Login) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	issued := l.Issued()
	switch now := issued[len(issued)-1]; {
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/oauth/token"):
		l.refresh(w, r)
	case auth(r) != "Bearer "+now.Access || time.Now().After(now.Expires):
		http.Error(w, `{"error":{"type":"authentication_error","message":"not the current token"}}`, http.StatusUnauthorized)
	case strings.HasSuffix(r.URL.Path, "/accounts/check"):
		// Codex asks where the account is served before anything else.
		_, _ = fmt.Fprintf(w, `{"accounts":[{"id":%q,"workspace_backend_origin":"NO_CONSTRAINT","account_routing_override":"NO_CONSTRAINT"}]}`, Account)
	default:
		l.next.ServeHTTP(w, r)
	}
}

func (l *Login) refresh(w http.ResponseWriter, r *http.Request) {
	const lifetime = time.Hour
	asked := Refresh{Host: r.Host, Path: r.URL.Path}
	err := json.NewDecoder(io.LimitReader(r.Body, maxBody)).Decode(&asked)
	next := newTokens(time.Now().Add(lifetime))

	l.mu.Lock()
	l.requests = append(l.requests, asked)
	valid := err == nil && asked.GrantType == "refresh_token" && asked.ClientID != "" && asked.Token == l.issued[len(l.issued)-1].Refresh
	if valid {
		l.issued = append(l.issued, next)
	}
	l.mu.Unlock()

	if l.Refreshing != nil {
		l.Refreshing()
	}
	if !valid {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"token_type":"Bearer","access_token":%q,"refresh_token":%q,"id_token":%q,"expires_in":%.0f,"scope":%q}`,
		next.Access, next.Refresh, next.ID, lifetime.Seconds(), asked.Scope)
}
