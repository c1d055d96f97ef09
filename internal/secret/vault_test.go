package secret

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/hostrule"
)

const value = "real/value+0123456789"

func binding(t testing.TB, spec string) Binding {
	t.Helper()
	b, err := ParseBinding(spec)
	must(t, err)
	return b
}

// rig is a vault and what it has recorded.
type rig struct {
	*Vault
	t    testing.TB
	uses []string
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t}
	r.Vault = NewVault(func(u Use) error {
		r.uses = append(r.uses, r.Redact(strings.TrimSpace(fmt.Sprint(u.Name, " ", u.Target, " ", u.Count, " ", u.Refused))))
		return nil
	})
	return r
}

func (r *rig) bind(spec, value string) string {
	r.t.Helper()
	placeholder, err := r.Bind(binding(r.t, spec), value)
	must(r.t, err)
	return placeholder
}

// send returns what becomes of an Authorization header in "METHOD host/path".
func (r *rig) send(request, header string) (string, error) {
	method, url, _ := strings.Cut(request, " ")
	req := httptest.NewRequest(method, "https://"+url, nil)
	req.Header.Set("Authorization", header)
	target, err := hostrule.ParseTarget(req.Host, 443)
	if err == nil {
		err = r.Inject(target, req)
	}
	return req.Header.Get("Authorization"), err
}

func (r *rig) sends(request, header, want string) {
	r.t.Helper()
	if got, err := r.send(request, header); err != nil || got != want {
		r.t.Errorf("%s: got %q, %v; want %q", request, got, err, want)
	}
}

func (r *rig) refuses(request, header, cause string) {
	r.t.Helper()
	got, err := r.send(request, header)
	if wantError(r.t, err, cause); got != header {
		r.t.Errorf("%s: a refused request has %q", request, got)
	}
}

func (r *rig) recorded(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.uses, want) {
		r.t.Errorf("recorded %q, want %q", r.uses, want)
	}
}

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestAValueGoesOnlyWhereItIsBound(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@api.test", value)
	if again := r.bind("KEY@*.cdn.test:8443", value); again != key {
		t.Errorf("one name has two placeholders")
	}
	if other := r.bind("OTHER@other.test", "another-value"); other == key || newRig(t).bind("KEY@api.test", value) == key {
		t.Errorf("a placeholder is not unique")
	}
	for _, host := range []string{"other.test", "sub.api.test", "xapi.test", "api.test.evil.test", "cdn.test:8443", "xcdn.test:8443", "a.cdn.test"} {
		r.sends("GET "+host+"/", "Bearer "+key, "Bearer "+key)
	}
	r.sends("GET api.test/", "Bearer mine", "Bearer mine")
	r.recorded()
	r.sends("GET API.test:81/", "Bearer "+key, "Bearer "+value)
	r.sends("GET a.b.cdn.test:8443/", key+key, value+value)
	r.recorded("KEY api.test:81 1", "KEY a.b.cdn.test:8443 1")
	if got := r.Hosts(); !slices.Equal(got, []string{"*.cdn.test", "api.test", "other.test"}) {
		t.Errorf("hosts: %q", got)
	}
	for authority, want := range map[string]bool{"api.test:1": true, "a.cdn.test:8443": true, "a.cdn.test:443": false} {
		if target, _ := hostrule.ParseTarget(authority, 0); r.Bound(target) != want {
			t.Errorf("Bound(%s) is not %v", authority, want)
		}
	}
}

func TestOnlyHeadersAreFilled(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@api.test", value)
	req := httptest.NewRequest("GET", "https://api.test/"+key+"?key="+key, nil)
	req.Header = http.Header{"X-Api-Key": {"other", key}, "Cookie": {"s=" + key + "; t=1"}}
	target, _ := hostrule.ParseTarget("api.test", 443)
	must(t, r.Inject(target, req))
	if req.Header["X-Api-Key"][1] != value || req.Header.Get("Cookie") != "s="+value+"; t=1" || strings.Count(req.URL.String(), key) != 2 {
		t.Errorf("got %v %v", req.URL, req.Header)
	}
	r.recorded("KEY api.test:443 1")
	r.refuses("TRACE api.test/", key, "echo")
	r.refuses("GET api.test/", strings.Repeat(key, maxPlaceholders+1), "at most 16")
}

func TestBasicAuthentication(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@api.test", value)
	r.sends("GET api.test/", basic(key+":"), basic(value+":"))
	r.sends("GET api.test/", "basic  "+strings.TrimRight(basic("u:" + key)[6:], "="), "basic "+basic("u:" + value)[6:])
	r.sends("GET api.test/", "Basic "+key, "Basic "+value)
	r.sends("GET api.test/", "Basic not base64", "Basic not base64")
	if got := r.ScrubString("you sent " + basic(value+":")); got != "you sent "+basic(key+":") {
		t.Errorf("the echo reads %q", got)
	}
	// The box chooses the user name, and with it how the value is aligned.
	for n := range 3 * maxBasic {
		user := strings.Repeat("u", n) + ":"
		r.sends("GET api.test/", basic(user+key), basic(user+value))
		sent := basic(user + value)
		if echo := r.ScrubString(sent); strings.Contains(echo, sent[len(sent)-20:len(sent)-12]) {
			t.Fatalf("the echo of %q reads %q", sent, echo)
		}
	}
	if got := r.known.Load().basics; got != maxBasic {
		t.Errorf("it keeps %d credentials", got)
	}
}

func TestAGrantEnds(t *testing.T) {
	r := newRig(t)
	now := time.Now()
	r.now = func() time.Time { return now }
	timed, counted, revoked := r.bind("TIMED@a.test,expires=1h", value), r.bind("COUNTED@a.test,uses=1", value+"2"), r.bind("REVOKED@a.test", "the-third-value")
	now = now.Add(time.Hour - 1)
	r.sends("GET a.test/", timed, value)
	now = now.Add(1)
	r.refuses("GET a.test/", timed, "TIMED has expired")
	r.refuses("GET a.test/", counted+timed, "TIMED has expired") // and costs the other nothing
	r.sends("GET a.test/", counted, value+"2")
	r.refuses("GET a.test/", counted, "COUNTED is used up (uses=1)")
	must(t, r.Revoke("REVOKED"))
	r.refuses("GET a.test/", revoked, "REVOKED has been revoked")
	r.recorded("TIMED a.test:443 1", "TIMED a.test:443 1 has expired (expires=1h0m0s)", "COUNTED a.test:443 1",
		"COUNTED a.test:443 1 is used up (uses=1)", "REVOKED a.test:443 0 has been revoked")
	if got := r.ScrubString("the-third-value"); got != revoked {
		t.Errorf("a revoked value is not scrubbed: %q", got)
	}
	err := r.Revoke("MISSING")
	if wantError(t, err, "the run has COUNTED, REVOKED, TIMED"); !errors.Is(err, ErrNotGranted) {
		t.Error("it is not ErrNotGranted")
	}
}

func TestTheStricterGrantHolds(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@*.api.test", value)
	r.bind("KEY@eu.api.test,uses=1", value)
	r.sends("GET eu.api.test/", key, value)
	r.refuses("GET eu.api.test/", key, "used up")
	r.sends("GET us.api.test/", key, value)
}

func TestUsesHoldUnderARace(t *testing.T) {
	r := newRig(t)
	key := r.bind("KEY@api.test,uses=10", value)
	got := make([]string, 100)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() { got[i], _ = r.send("GET api.test/", key) })
	}
	wg.Wait()
	if n := strings.Count(strings.Join(got, " "), value); n != 10 || len(r.uses) != 11 {
		t.Errorf("%d requests got it, and %d were recorded", n, len(r.uses))
	}
}

func TestAUseThatIsNotRecordedDoesNotHappen(t *testing.T) {
	r := &rig{t: t, Vault: NewVault(func(Use) error { return errors.New("disk full") })}
	r.refuses("GET api.test/", r.bind("KEY@api.test", value), "could not be recorded")
}

func TestALoginThatIsRefreshed(t *testing.T) {
	const key = "placeholder-of-a-login"
	r := newRig(t)
	calls, during := 0, func() error { return nil }
	_, err := r.Add(Grant{
		Binding: Binding{Name: "LOGIN", Host: "API.test"}, Placeholder: key, Paths: []string{"POST /v1/messages"},
		Value: func(context.Context) (string, error) {
			calls++
			return fmt.Sprint("login-token-", calls), during()
		},
	})
	must(t, err)
	r.sends("POST api.test/v1/messages?beta=true", key, "login-token-1")
	r.sends("POST api.test/v1/messages", key, "login-token-2")
	if got := r.ScrubString("login-token-1 login-token-2"); got != key+" "+key {
		t.Errorf("got %q", got)
	}
	for _, request := range []string{"POST api.test/v1/keys", "GET api.test/v1/messages", "POST api.test/v1/messages/../keys"} {
		r.refuses(request, key, "not granted for this method and path")
	}
	during = func() error { return errors.New("login-token-2 was refused") }
	r.refuses("POST api.test/v1/messages", key, "cannot be used: [redacted] was refused")
	during = func() error { return r.Revoke("LOGIN") }
	r.refuses("POST api.test/v1/messages", key, "revoked")
	if r.refuses("POST api.test/v1/messages", key, "revoked"); calls != 4 {
		t.Errorf("the value was fetched %d times", calls)
	}
}

func TestWhatDoesNotFitAHeaderIsRefused(t *testing.T) {
	for bad, cause := range map[string]string{
		"": "empty", "value\r\nX-Evil: 1": "line break", "value\x00": "control", "value ": "space", strings.Repeat("v", maxHeaderValue+1): "over",
	} {
		r := newRig(t)
		_, err := r.Bind(binding(t, "KEY@api.test"), bad)
		wantError(t, err, cause)
		key, err := r.Add(Grant{Binding: binding(t, "KEY@api.test"), Value: func(context.Context) (string, error) { return bad, nil }})
		must(t, err)
		r.refuses("GET api.test/", key, cause)
		r.recorded()
	}
	r := newRig(t)
	b := binding(t, "KEY@api.test")
	for cause, g := range map[string]Grant{
		"under 8":            {Binding: b, Placeholder: "short"},
		"also that of OTHER": {Binding: b, Placeholder: r.bind("OTHER@api.test", value)},
		"not a method":       {Binding: b, Paths: []string{"PSOT /"}},
		"whole first label":  {Binding: Binding{Name: "KEY", Host: "*"}},
	} {
		_, err := r.Add(g)
		wantError(t, err, cause)
	}
}

func FuzzInject(f *testing.F) {
	f.Add("Bearer ", "", false)
	f.Add("user:", "\xff", true)
	f.Add("", "", true)
	f.Fuzz(func(t *testing.T, before, after string, encode bool) {
		r := newRig(t)
		placeholder := r.bind("KEY@api.test", value)
		header := before + placeholder + after
		if encode {
			header = basic(header)
		}
		r.sends("GET other.test/", header, header)
		sent, err := r.send("GET api.test/", header)
		must(t, err)
		want := header
		if encode && before+after == "" {
			want = "Basic " + placeholder // it went out as the value's own base64, which is scrubbed as the value is
		}
		if echo := r.ScrubString(sent); sent == header || echo != want && !strings.Contains(before+after, "real") && encode {
			t.Fatalf("%q went out as %q and came back as %q", header, sent, echo)
		} else if strings.Contains(echo, value) {
			t.Fatalf("the echo reads %q", echo)
		}
	})
}
