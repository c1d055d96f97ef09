//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"cordon/internal/testenv"
)

const javaFetch = `import java.net.URI;
import java.net.http.*;

class Fetch {
	public static void main(String[] args) throws Exception {
		var request = HttpRequest.newBuilder(URI.create(args[0])).header("Authorization", System.getenv("TOKEN")).build();
		System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
	}
}`

func TestAnyClientReachesAnAllowedHost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		program, script string
		prepare         func(w *world)
	}{
		"curl": {program: "curl", script: `curl -sS -H "Authorization: $TOKEN" $URL`},
		"wget": {program: "wget", script: `wget -nv -O- --header "Authorization: $TOKEN" $URL`},
		"node": {program: "node", script: `node -e 'fetch(process.env.URL, {headers: {authorization: process.env.TOKEN}}).then(r => r.text()).then(t => process.stdout.write(t))'`},
		// Python 3.13 sets VERIFY_X509_STRICT by default.
		"urllib": {program: "python3", script: `python3 -c 'import os, ssl, urllib.request as u
c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(u.Request(os.environ["URL"], headers={"Authorization": os.environ["TOKEN"]}), context=c).read().decode(), end="")'`},
		"requests": {"python3", `python3 -c 'import os, requests; print(requests.get(os.environ["URL"], auth=("me", os.environ["TOKEN"])).text, end="")'`,
			func(w *world) { w.needsModule("requests") }},
		"java": {"javac", `java Fetch $URL`, func(w *world) {
			w.write("Fetch.java", javaFetch)
			w.host("javac Fetch.java").ok()
		}},
		"go": {"sh", `./fetch $URL`, func(w *world) {
			if out, err := exec.Command("go", "build", "-o", w.path("fetch"), "./testdata/fetch").CombinedOutput(); err != nil {
				w.t.Fatalf("%v: %s", err, out)
			}
			must(w.t, os.Chown(w.path("fetch"), w.uid, w.gid))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := inWorld(t, c.program)
			if c.prepare != nil {
				c.prepare(w)
			}
			s := w.serveSite(forToken(saying("hello")))
			w.eachWay(s, c.script, func(r result) { r.prints("hello") })

			reached := s.requests.Load()
			for _, prefix := range []string{"", unproxied} {
				if r := w.box(prefix+c.script, s.known("--env", "TOKEN")...).says("--allow site.test"); r.code == 0 || s.requests.Load() != reached {
					r.fail("it reached a host that is not allowed")
				}
			}
		})
	}
}

func (w *world) needsModule(name string) {
	if w.host("python3 -c 'import "+name+"'").code != 0 {
		testenv.Missing(w.t, "the Python module "+name)
	}
}

func TestNpmInstalls(t *testing.T) {
	w := inWorld(t, "npm")
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	for name, content := range map[string]string{"package.json": `{"name": "@org/greet", "version": "1.0.0"}`, "index.js": `console.log("installed")`} {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, _ = io.WriteString(archive, content)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	sum := sha512.Sum512(tarball.Bytes())

	registry := http.NewServeMux()
	registry.Handle("/greet.tgz", saying(tarball.String()))
	registry.HandleFunc("/@org%2fgreet", func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(rw, `{"name": "@org/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@org/greet", "version": "1.0.0",
			"dist": {"tarball": "https://%s/greet.tgz", "integrity": "sha512-%s"}}}}`, r.Host, base64.StdEncoding.EncodeToString(sum[:]))
	})
	s := w.serveSite(forToken(registry))
	w.write("package.json", "{}")
	w.write(".npmrc", fmt.Sprintf("registry=%s\n//%s/:_authToken=${TOKEN}\naudit=false\nupdate-notifier=false\nfetch-retries=0\n", s.url, s.host))
	w.eachWay(s, `npm install --cache /tmp/cache @org/greet >&2; node -e 'require("@org/greet")'`, func(r result) { r.prints("installed\n") })
}

func TestPipTrustsTheRun(t *testing.T) {
	w := inWorld(t, "python3")
	w.needsModule("pip")
	s := w.serveSite(forToken(saying(`<!DOCTYPE html><a href="greet-1.2.tar.gz">greet-1.2.tar.gz</a>`)))
	w.eachWay(s, `python3 -m pip --disable-pip-version-check --no-cache-dir index versions --index-url https://me:$TOKEN@`+s.host+` greet`,
		func(r result) { r.shows("greet (1.2)") })
}

func TestCargoTrustsTheRun(t *testing.T) {
	w := inWorld(t)
	// The toolchain may be in a home that the world's user cannot read.
	cargo := testenv.Program(t, "cargo")
	if root, err := exec.Command(testenv.Program(t, "rustc"), "--print", "sysroot").Output(); err == nil {
		cargo = filepath.Join(strings.TrimSpace(string(root)), "bin/cargo")
	}
	w.mkdir("bin")
	must(t, exec.Command("install", "-o", fmt.Sprint(w.uid), "-g", fmt.Sprint(w.gid), cargo, w.path("bin")).Run())

	registry := http.NewServeMux()
	registry.HandleFunc("/config.json", func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(rw, `{"dl": "https://%s", "api": "https://%[1]s"}`, r.Host)
	})
	registry.Handle("/api/v1/crates/greet/owners", forToken(saying(`{"users": [{"id": 1, "login": "someone"}]}`)))
	w.eachWay(w.serveSite(registry), `CARGO_REGISTRIES_SITE_INDEX=sparse+$URL/ CARGO_REGISTRIES_SITE_TOKEN=$TOKEN bin/cargo owner --list --registry site greet`,
		func(r result) { r.prints("someone\n") })
}

func TestHTTP2PassesBothWays(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.serveSite(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { fmt.Fprint(rw, r.Proto) }))
	w.eachWay(s, `curl -sS -w ' %{http_version}' $URL`, func(r result) { r.prints("HTTP/2.0 2") })
}

// The server sends an event only when the client has answered the one before,
// so any buffering would hang.
func TestServerSentEventsAreNotBuffered(t *testing.T) {
	w := inWorld(t, "curl")
	seen, events := make(chan struct{}), http.NewServeMux()
	events.HandleFunc("/seen", func(http.ResponseWriter, *http.Request) { seen <- struct{}{} })
	events.HandleFunc("/events", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "text/event-stream")
		for i := range 2 {
			fmt.Fprintf(rw, "data: %d\n\n", i)
			_ = http.NewResponseController(rw).Flush()
			select {
			case <-seen:
			case <-r.Context().Done():
			}
		}
	})
	const script = `for version in --http1.1 --http2; do
		curl -sSN $version $URL/events | while read -r line; do [ -z "$line" ] || { echo "$line"; curl -sS $URL/seen; }; done
	done`
	for _, s := range []*site{w.serveSite(events), w.servePlainSite(events)} {
		w.eachWay(s, script, func(r result) { r.prints(strings.Repeat("data: 0\ndata: 1\n", 2)) })
	}
}

func TestWebSocketPasses(t *testing.T) {
	w := inWorld(t, "node")
	s := w.serveSite(websocket.Server{Handler: func(ws *websocket.Conn) {
		for message := ""; websocket.Message.Receive(ws, &message) == nil; {
			_ = websocket.Message.Send(ws, message+message)
		}
	}})
	// The last messages are longer than the gateway holds at once.
	w.write("chat.js", `const ws = new WebSocket(process.env.URL.replace("http", "ws"));
		ws.onopen = () => ws.send("é");
		ws.onmessage = ({data}) => data.length < 1e5 ? ws.send(data) : (console.log(data == "é".repeat(2 ** 17)), ws.close());`)
	w.eachWay(s, "node --experimental-websocket chat.js", func(r result) { r.prints("true\n") })
}

func TestServerMaySpeakFirst(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("bash")
		port := serveStream(t, func(c net.Conn) {
			fmt.Fprintln(c, "220 ready")
			_, _ = io.Copy(c, c)
		})
		w.setenv("TOKEN", siteToken)
		script := `bash -c 'exec 3<>/dev/tcp/site.test/` + port + `; head -1 <&3; echo again >&3; head -1 <&3'`
		flags := []string{"--allow", "site.test:" + port, "--resolve", "site.test=127.0.0.1"}
		w.box(script, flags...).ok().prints("220 ready\nagain\n")
		w.box(script, append(flags, "--secret", "TOKEN@site.test")...).ok().prints("220 ready\nagain\n")
	})
}
