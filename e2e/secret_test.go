//go:build linux

package e2e

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/testenv"
)

// realValue has the shape of no token, so only knowing it can redact it.
const realValue = "The-Real-Value-7c1d9e04b2"

// keyServer is api.example.com and other.example.com, over TLS and without.
type keyServer struct {
	*http.ServeMux
	port, plainPort string
	api, other      string // their https URLs
	// reach are the flags that allow both names; trust adds the server's root.
	reach, trust []string

	mu   sync.Mutex
	keys []string
}

func (w *world) keyServer() *keyServer {
	testenv.Program(w.t, "curl")
	s := &keyServer{ServeMux: http.NewServeMux()}
	handler := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		if _, password, ok := r.BasicAuth(); ok {
			key = password
		}
		name := r.Host[:strings.IndexAny(r.Host+".", ".:")]
		s.mu.Lock()
		s.keys = append(s.keys, name+":"+key)
		s.mu.Unlock()
		s.ServeHTTP(rw, r)
	})
	s.HandleFunc("/{$}", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprintln(rw, "served") })
	secure, plain := httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	w.t.Cleanup(secure.Close)
	w.t.Cleanup(plain.Close)
	_, s.port, _ = net.SplitHostPort(secure.Listener.Addr().String())
	_, s.plainPort, _ = net.SplitHostPort(plain.Listener.Addr().String())
	s.api, s.other = "https://api.example.com:"+s.port, "https://other.example.com:"+s.port
	for _, name := range []string{"api.example.com", "other.example.com"} {
		s.reach = append(s.reach, "--resolve", name+"=127.0.0.1", "--allow", name+":"+s.port, "--allow", name+":"+s.plainPort)
	}
	root := w.home + "/root.pem"
	w.write(root, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	s.trust = slices.Concat(s.reach, []string{"--upstream-ca", root})
	return s
}

// bound returns the flags of a run that reaches and trusts the server.
func (s *keyServer) bound(bindings ...string) []string {
	flags := slices.Clone(s.trust)
	for _, b := range bindings {
		flags = append(flags, "--secret", b)
	}
	return flags
}

// got wants these requests since the last call, each as HOST:KEY, where the key
// reads "real" or "placeholder".
func (s *keyServer) got(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, key := range s.keys {
		if host, _, found := strings.Cut(key, ":cordon_placeholder_"); found {
			key = host + ":placeholder"
		}
		s.keys[i] = strings.Replace(key, realValue, "real", 1)
	}
	if !slices.Equal(s.keys, want) {
		t.Fatalf("the server got %q, want %q", s.keys, want)
	}
	s.keys = nil
}

const curlKey = `curl -sS -H "X-Key: $KEY" `

func (w *world) storeSecret(name, input string, flags ...string) result {
	w.t.Helper()
	cmd := w.command("cordon", append([]string{"secret", "set", name}, flags...)...)
	cmd.Stdin = strings.NewReader(input)
	return w.run(cmd)
}

// accessRecord is what the records of secrets, rules and signatures hold.
type accessRecord struct {
	Type, Name, Host, Rule, User, Refused string
	Argv, Secrets, Exposed                []string
}

func (w *world) accessRecords(kind string) (records []accessRecord) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon("log", "--json").ok().stdout) {
		var record accessRecord
		if must(w.t, json.Unmarshal([]byte(line), &record)); record.Type == kind {
			records = append(records, record)
		}
	}
	return records
}

// keepsNo wants a value in no file of cordon's state, which has all that a box wrote.
func (w *world) keepsNo(value string) {
	w.t.Helper()
	w.run(w.command("grep", "-rlsF", "-e", value, "-e", base64.RawStdEncoding.EncodeToString([]byte(value)), w.state)).prints("")
	if w.run(w.command("grep", "-rlsF", `"start"`, w.state)).stdout == "" {
		w.t.Fatal("the search does not find what is there")
	}
}

// processText returns the arguments and environments of a process's descendants.
func processText(pid string) (text string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			argv, _ := os.ReadFile("/proc/" + child + "/cmdline")
			env, _ := os.ReadFile("/proc/" + child + "/environ")
			text += string(argv) + string(env) + processText(child)
		}
	}
	return text
}

func TestASecretIsUsedAndNeverHeld(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := w.keyServer()
		w.storeSecret("KEY", realValue).ok()
		w.setenv("FROM_VARIABLE", realValue)
		// The home directory holds the store, which stays hidden all the same.
		flags := append(s.bound("KEY@api.example.com", "FROM_VARIABLE@other.example.com"), "--env", "FROM_VARIABLE", "--read", w.home+"/.config")
		search := `echo ready; read x; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true
			grep -rhsa -D skip -e Real-Value -e '"value"' "$HOME" /tmp /run /etc /dev/shm || true`
		l := w.start(curlKey+s.api+`; curl -sS -H "X-Key: $FROM_VARIABLE" `+s.other+"; "+search, flags...)
		if text := processText(fmt.Sprint(l.cmd.Process.Pid)); strings.Contains(text, realValue) || !strings.Contains(text, "KEY=cordon_placeholder_") {
			t.Errorf("the box's processes have %q", text)
		}
		l.finish().ok().shows("KEY=cordon_placeholder_").omits(realValue, base64.RawStdEncoding.EncodeToString([]byte(realValue)))
		s.got(t, "api:real", "other:real")
		if uses := w.accessRecords("secret"); len(uses) != 2 || uses[0].Name != "KEY" || uses[0].Host != "api.example.com" || uses[1].Name != "FROM_VARIABLE" {
			t.Errorf("recorded %+v", uses)
		}
		for _, format := range []string{"--json=false", "--json"} {
			w.box("true", append(flags, "--plan", format)...).ok().shows("KEY@api.example.com").omits(realValue)
		}

		// The control: the same search finds a value that is there.
		w.start(search, "--expose", "KEY").finish().ok().shows("KEY=" + realValue)
		w.start(search, "--expose", "KEY=~/.key").finish().ok().shows(realValue).omits("KEY=")
		w.keepsNo(realValue)
		w.cordon("verify").ok()
	})
}

func TestASecretGoesToItsOwnHostOnly(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	s.Handle("/away", http.RedirectHandler(s.other, http.StatusTemporaryRedirect))
	w.setenv("KEY", realValue)
	w.setenv("SECOND", "another-value")
	key, both := s.bound("KEY@api.example.com"), s.bound("KEY@api.example.com", "SECOND@other.example.com")
	via := func(name, target string) string {
		return fmt.Sprintf("-k --connect-to %s.example.com:%s:%s.example.com:%[2]s ", name, s.port, target)
	}
	for _, curl := range []string{curlKey, curlKey + "--noproxy '*' --http1.1 "} {
		w.box(curl+s.api, key...).ok().prints("served\n")
		s.got(t, "api:real")
		for _, flags := range [][]string{key, both} { // TLS to the other host is tunnelled, then opened
			w.box(curl+s.other, flags...).ok()
			w.box(curl+"-L "+s.api+"/away", flags...).ok().shows("served")
			w.box(curl+"-H 'Host: api.example.com' "+s.other, flags...)
			w.box(curl+via("api", "other")+s.api, flags...)
			// Those two claim the bound name on a connection to the other host.
			// Each may be refused, or arrive as it was sent.
			s.mu.Lock()
			s.keys = slices.DeleteFunc(s.keys, func(k string) bool { return strings.HasPrefix(k, "api:cordon_placeholder_") })
			s.mu.Unlock()
			s.got(t, "other:placeholder", "api:real", "other:placeholder")
		}
		w.box(curl+"-H 'Host: other.example.com' "+s.api, key...).ok().shows("Host header")
		if r := w.box(curl+"-f "+via("other", "api")+"-H 'Host: api.example.com' "+s.other, key...); r.code == 0 {
			r.fail("want another name in the TLS greeting refused")
		}
		s.got(t)
	}
	w.box(curlKey+s.api, s.bound("KEY@api.example.com:"+s.plainPort)...).ok()
	s.got(t, "api:placeholder")
	// The box may waive its own check of the certificate, but not the gateway's.
	w.box(curlKey+"-k "+s.api, append(s.reach, "--secret", "KEY@api.example.com")...).omits("served")
	s.got(t)
}

func TestASecretGoesInTheClearOnlyToLoopbackThatWasNamed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	w.setenv("KEY", realValue)
	w.box(curlKey+"http://api.example.com:"+s.plainPort, s.bound("KEY@api.example.com")...).ok()
	w.box(curlKey+"http://127.0.0.1:"+s.plainPort, "--host-port", s.plainPort, "--secret", "KEY@127.0.0.1").ok().omits("may not reach")
	s.got(t, "api:real", "127:real")

	// This name leads to the same server, but only by a look-up.
	w.box(curlKey+"--noproxy '' http://localhost:"+s.plainPort,
		"--allow", "localhost:"+s.plainPort, "--allow", "127.0.0.1:"+s.plainPort, "--secret", "KEY@localhost").ok()
	s.got(t, "localhost:placeholder")
}

func TestAnEchoedSecretComesBackAsItsPlaceholder(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	s.HandleFunc("/echo", func(rw http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key") + r.Header.Get("Authorization")
		rw.Header().Set("Location", "/?key="+key)
		for _, c := range key + "\n" { // a byte at a time
			fmt.Fprintf(rw, "%c", c)
			rw.(http.Flusher).Flush()
		}
	})
	s.HandleFunc("/gzip", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(rw)
		fmt.Fprintln(z, r.Header.Get("X-Key"))
		_ = z.Close()
	})
	w.setenv("KEY", realValue)
	w.box(`url=`+s.api+`
		test "$(`+curlKey+`-D headers $url/echo)" = "$KEY"
		grep -q "key=$KEY" headers
		test "$(`+curlKey+`--compressed $url/gzip)" = "$KEY"
		test "$(curl -sS -u "me:$KEY" $url/echo | cut -c7- | base64 -d)" = "me:$KEY"`, s.bound("KEY@api.example.com")...).ok()
	s.got(t, "api:real", "api:real", "api:real")
	w.keepsNo(realValue)
}

func TestGitOverHTTPSWithASecret(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	w.write("file", "from the forge\n")
	w.gitInit()
	forge := t.TempDir()
	clone := exec.Command("git", "clone", "-q", "--bare", "--upload-pack", "git -c safe.directory='*' upload-pack", "file://"+w.project, forge+"/repo.git")
	w.run(clone).ok()
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + forge, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	s.HandleFunc("/repo.git/", func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realValue {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	})
	w.setenv("KEY", realValue)
	w.allowPush()
	script := `git config --global credential.helper '!f() { echo username=me; echo password=$KEY; }; f'
		cd /tmp; git clone -q ` + s.api + `/repo.git; cd repo; cat file; git push -q origin HEAD:refs/heads/pushed`
	w.box(script, s.bound("KEY@other.example.com")...).exits(128).says("Authentication failed")
	w.box(script, s.bound("KEY@api.example.com")...).ok().prints("from the forge\n")
	if !w.exists(forge + "/repo.git/refs/heads/pushed") {
		t.Error("the push did not arrive")
	}
	w.keepsNo(realValue)
}

func TestAGrantExpiresRunsOutAndIsRevoked(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := w.keyServer()
		w.setenv("KEY", realValue)
		use := curlKey + s.api + "; "
		w.box("sleep 0.1; "+use, s.bound("KEY@api.example.com,expires=50ms")...).ok().shows("policy", "KEY has expired").says("KEY has expired")
		s.got(t)
		w.box(use+use+use+"curl -sS "+s.api, s.bound("KEY@api.example.com,uses=2,expires=1h")...).ok().shows("served\nserved\n", "KEY is used up")
		s.got(t, "api:real", "api:real", "api:")

		w.cordon("secret", "revoke", "KEY").exits(1).says("no live run", "--secret KEY@HOST")
		l := w.start(use+"echo ready; read x; "+use, s.bound("KEY@api.example.com")...)
		without := w.start("echo ready; read x", "--rm")
		w.cordon("secret", "revoke", "KYE").exits(1).says("KYE is not bound")
		w.cordon("secret", "revoke", "KEY").ok().says("revoked KEY in 1 of the 2 live runs")
		without.finish().ok()
		l.finish().ok().shows("KEY has been revoked")
		s.got(t, "api:real")
		uses, revoked := w.accessRecords("secret"), w.accessRecords("revoke")
		if len(uses) != 6 || uses[5].Refused != "has been revoked" || len(revoked) != 1 || revoked[0].Name != "KEY" {
			t.Errorf("recorded %+v and %+v", uses, revoked)
		}
	})
}

func TestAnExposedSecretIsRealInsideAndRedactedOutside(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		const file = "first line\n" + realValue + "\n"
		w.write("db.conf", "a stand-in\n")
		w.gitInit()
		w.storeSecret("FILE", file).ok()
		w.setenv("KEY", realValue)
		token := "ghp" + "_" + strings.Repeat("a1B2", 9)
		w.box("echo $KEY; echo more >> db.conf || cat db.conf; : "+realValue+" "+token+"; curl -s http://$KEY.test/ http://"+token+".test/ > /dev/null",
			"--expose", "KEY", "--expose", "FILE=./db.conf").ok().prints(realValue + "\n" + file)
		start := w.accessRecords("start")[0]
		if len(start.Exposed) != 2 || start.Exposed[0] != "KEY" || !strings.Contains(start.Argv[2], ": [redacted] [redacted];") {
			t.Errorf("recorded %+v", start)
		}
		w.cordon("log").ok().shows("exposed", "[redacted].test")
		w.expectPending("")
		for _, value := range []string{realValue, strings.ToLower(realValue), strings.ToLower(token)} {
			w.keepsNo(value)
		}
	})
}

func TestABadGrantIsRefusedWithoutItsValue(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	w.setenv("KEY", realValue)
	w.setenv("BROKEN", realValue+"\r\nX-Other: 1")
	for flags, cause := range map[string]string{
		"--secret MISSING@a.test":               "cordon secret set MISSING",
		"--secret BROKEN@a.test":                "line break",
		"--secret KEY":                          "NAME@HOST",
		"--secret KEY@*":                        "wildcard",
		"--secret KEY=" + realValue + "@a.test": "cannot be an argument",
		"--secret " + realValue + "@a.test":     "named as a variable",
		"--expose KEY=" + realValue:             "never a value",
		"--expose KEY --secret KEY@a.test":      "both bound",
	} {
		w.box("echo ran", strings.Fields(flags)...).exits(125).prints("").says(cause).omits(realValue)
	}
	w.box("curl -s http://a.test/", "--secret", "KEY@a.test").ok().says("add --allow a.test").shows("not on the allowlist")
}

func TestARunSaysWhichSecretItWaitsFor(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/said", "waiting for the secret KEY\n")
	w.storeSecret("KEY", "", "--command", "for i in $(seq 200); do grep -q 'secret KEY' ~/said && exec echo unlocked; sleep 0.1; done; exit 1").ok()
	w.host("cordon run --expose KEY -- printenv KEY 2> ~/said").ok().prints("unlocked\n")
}
