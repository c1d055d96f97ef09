//go:build linux

package e2e

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"cordon/internal/testenv"
)

// workShop is a server that notes each request.
type workShop struct {
	url   string
	flags []string
	mu    sync.Mutex
	heard []string
}

func newWorkShop(w *world, next http.Handler) *workShop {
	s := new(workShop)
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if next != nil {
			next.ServeHTTP(rw, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heard = append(s.heard, strings.TrimSpace(r.Method+" "+string(body)))
	}))
	w.t.Cleanup(server.Close)
	w.write(w.root+"/shop.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	place := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "example.com", 1) // the certificate's name
	s.url, s.flags = "https://"+place, []string{"--allow", place, "--resolve", "example.com=127.0.0.1", "--upstream-ca", w.root + "/shop.pem"}
	return s
}

func (s *workShop) want(t *testing.T, want string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.heard, ", "); got != want {
		t.Fatalf("the server heard %q, want %q", got, want)
	}
	s.heard = nil
}

// workQuestion waits for a question whose subject holds a text.
func (w *world) workQuestion(part string) (id string) {
	w.t.Helper()
	eventually(w.t, "a question about "+part, func() bool {
		for _, q := range w.waitingNow().Questions {
			if strings.Contains(q.Subject, part) {
				id = q.ID
			}
		}
		return id != ""
	})
	return id
}

func TestWorkEffectsNeedAPerson(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := workProject(asUser(t))
	shop := newWorkShop(w, nil)
	script := workFix + "curl -s " + shop.url + "; curl -s -d amount=5 " + shop.url + "/pay; curl -s --noproxy '*' -X DELETE " + shop.url + "/db"

	// A run that does not ask for the gate keeps its own TLS to the server.
	script = strings.Replace(script, "curl -s", "curl -sv", 1)
	w.box(script, append(shop.flags, "--rm")...).ok().says("issuer: O=Acme Co")
	shop.want(t, "GET, POST amount=5, DELETE")
	w.work(script, append(shop.flags, "-b", "alone")...).ok().says("issuer: CN=cordon run", "approvals.unasked", "nobody to ask")
	shop.want(t, "GET")

	// A check runs the agent's code, so it is held too.
	w.write(w.home+"/.config/cordon/config.toml", "[check]\nnetwork = true\n")
	w.work(workFix+"echo 'curl -s -d from=check "+shop.url+"; curl -s "+shop.url+"' > tests/new.sh", append(shop.flags, "-b", "check")...).ok()
	shop.want(t, "GET")

	w.write(w.home+"/.config/cordon/config.toml", "[approvals]\ntimeout = \"5m\"\n")
	pay := "curl -s -d amount=5 " + shop.url + "/pay; "
	l := w.workAt(workArgs(workFix+"echo ready; "+pay+"curl -s "+shop.url+"; "+pay, shop.flags...)...)
	first := w.workQuestion("amount=5")
	shop.want(t, "")
	w.cordon("approve", first, "--always").exits(2).says("only once")
	w.cordon("approve", first).ok()
	w.cordon("approve", w.workQuestion("amount=5"), "--deny").ok()
	l.wait().ok().shows("the user said no")
	shop.want(t, "POST amount=5, GET")
}

func TestWorkPushThatAvoidsTheExecRules(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	remote := w.root + "/remote.git"
	w.host("git clone -q --bare . " + remote + " && git -C " + remote + " config http.receivepack true").ok()
	shop := newWorkShop(w, &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"-c", "safe.directory=*", "http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	url := shop.url + "/remote.git"
	// git's helper pushes without any `git push`.
	push := workFix + "git clone -q " + url + " /tmp/clone; echo ready; printf 'list for-push\\npush refs/heads/main:refs/heads/pushed\\n\\n' | git remote-https origin " + url + " || true"
	w.work("git push "+url+" main:pushed || true; cp /bin/true /tmp/sendmail; /tmp/sendmail || true; "+push, append(shop.flags, "-b", "alone")...).ok().
		says("refused by policy: git push", "sendmail", "may have an effect")
	if w.exists(remote + "/refs/heads/pushed") {
		t.Fatal("the push went through")
	}
	w.write(w.home+"/.config/cordon/config.toml", "[approvals]\ntimeout = \"5m\"\n")
	l := w.workAt(workArgs(push, shop.flags...)...)
	w.cordon("approve", w.workQuestion("git push of refs/heads/pushed")).ok()
	if r := l.wait().ok(); !w.exists(remote + "/refs/heads/pushed") {
		r.fail("the approved push did not arrive")
	}
}
