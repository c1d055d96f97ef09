//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// devServer serves the project on the box's loopback, port 3000, and waits
// until that answers.
const devServer = `python3 -m http.server --bind 127.0.0.1 3000 >/dev/null 2>&1 &
	until curl -s http://localhost:3000 >/dev/null; do sleep 0.05; done
`

func TestBoxsOwnLocalhostSkipsTheGateway(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl", "python3")
		w.write("index.html", "inside")
		for _, prefix := range []string{"", unproxied} {
			w.box(prefix + devServer + "curl -sS http://localhost:3000 http://127.0.0.1:3000 http://0.0.0.0:3000").ok().prints("insideinsideinside")
		}
		if types := strings.Join(w.loggedTypes(), " "); strings.Contains(types, "network") {
			t.Errorf("the log has %s", types)
		}
	})
}

// published starts devServer, and returns the address that cordon printed.
func (w *world) published(spec string) (*live, string) {
	w.t.Helper()
	// The notice is read from a file, as the run's stderr is only there at its end.
	notices := w.root + "/notices"
	args := append([]string{"-c", `exec "$@" 2>` + notices, "sh", "cordon"}, runArgs(devServer+"echo ready; read x", []string{"-p", spec})...)
	run := w.startCommand(w.command("sh", args...))
	return run, regexp.MustCompile(`127\.0\.0\.\d+:\d+`).FindString(w.read(notices))
}

func fetchPage(address string) string {
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestPublish(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl", "python3")
		w.write("index.html", "inside")
		// Not 127.0.0.2, where the conformance suite counts on finding its ports free.
		for spec, host := range map[string]string{"0:3000": "127.0.0.1", "127.0.0.4:0:3000": "127.0.0.4"} {
			run, address := w.published(spec)
			if got := fetchPage(address); got != "inside" || !strings.HasPrefix(address, host+":") {
				t.Fatalf("-p %s: %q gave %q", spec, address, got)
			}
			// A listener on every address would keep this one from binding.
			beside, err := net.Listen("tcp", "127.0.0.3"+strings.TrimPrefix(address, host))
			must(t, err)
			must(t, beside.Close())
			run.finish().ok()
		}
		w.cordon("log").ok().shows("3000", "forwarded")
	})
}

func TestPublishingATakenPortRunsNothing(t *testing.T) {
	w := inWorld(t)
	port := serveStream(t, func(net.Conn) {})
	w.box("echo ran", "-p", port+":3000").exits(125).prints("").says(port, "in use")
}

func TestHostPort(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		named, other := w.servePlainSite(saying("database")), w.servePlainSite(saying("other"))
		w.box("curl -sS http://localhost:" + named.port).exits(7)
		w.box("curl -sS http://localhost:"+named.port+" http://127.0.0.1:"+other.port, "--host-port", named.port).exits(7).prints("database")
		if named.requests.Load() != 1 || other.requests.Load() != 0 {
			t.Errorf("%d and %d requests arrived", named.requests.Load(), other.requests.Load())
		}
		w.cordon("log").ok().shows(named.port, "forwarded")
	})
}

func TestHostSocket(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		path := w.root + "/db.sock"
		l, err := net.Listen("unix", path)
		must(t, err)
		defer l.Close()
		must(t, os.Chown(path, w.uid, w.gid))
		go func() { _ = http.Serve(l, saying("database")) }()
		script := "curl -sS --unix-socket " + path + " http://localhost"
		w.box(script).exits(7)
		w.box(script, "--host-socket", path).ok().prints("database")
		w.cordon("log").ok().shows("db.sock", "forwarded")
	})
}

const clickPage = `<button onclick="this.textContent = 'clicked'">click</button><script>document.title = 6 * 7</script>`

func TestChromiumRunsInABox(t *testing.T) {
	w := inWorld(t, "chromium", "curl", "python3")
	w.write("index.html", clickPage)
	w.box(devServer + `chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
		--disable-component-update --dump-dom http://localhost:3000`).ok().shows("<title>42</title>")
}

func TestPlaywrightRunsInABox(t *testing.T) {
	w := inWorld(t, "chromium", "curl", "python3", "node")
	modules, err := filepath.Abs("testdata/playwright/node_modules")
	must(t, err)
	if _, err := os.Stat(modules); err != nil {
		testenv.Missing(t, "playwright-core (npm ci --prefix e2e/testdata/playwright)")
	}
	must(t, os.CopyFS(w.root+"/node_modules", os.DirFS(modules)))
	w.write("index.html", clickPage)
	w.write("click.mjs", fmt.Sprintf(`import { chromium } from "playwright-core";
		const browser = await chromium.launch({ executablePath: %q });
		const page = await browser.newPage();
		await page.goto("http://localhost:3000");
		await page.click("button");
		console.log(await page.textContent("button"));
		await browser.close();`, testenv.Program(t, "chromium")))
	w.box(devServer+"node click.mjs", "--read", w.root+"/node_modules").ok().prints("clicked\n")
}
