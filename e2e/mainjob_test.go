//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/mockmodel"
	"cordon/internal/testenv"
)

func serverPort(s *httptest.Server) int { return s.Listener.Addr().(*net.TCPAddr).Port }

func TestTheMainJob(t *testing.T) {
	agents := os.Getenv("CORDON_TEST_AGENTS")
	if agents == "" {
		testenv.Missing(t, "the pinned Claude Code, in CORDON_TEST_AGENTS")
	}
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	eachUser(t, func(t *testing.T, w *world) {
		w.onPath(agents)
		w.onPath(filepath.Join(strings.TrimSpace(string(goRoot)), "bin"))
		w.write("go.mod", "module sum\n\ngo 1.21\n")
		w.write("sum.go", "package sum\n\nfunc Sum(a, b int) int { return a - b }\n")
		w.write("sum_test.go", "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n")
		w.gitInit()
		before := w.snapshot(".")
		w.cordon("run", "--", "go", "test", "./...").exits(1).shows("FAIL: TestSum")

		model := mockmodel.New("sed -i 's/a - b/a + b/' sum.go && go test ./...")
		server := httptest.NewServer(model)
		defer server.Close()
		host := fmt.Sprint("model.test:", serverPort(server))
		// No profile: this is how any CLI at all is run.
		w.cordon("run", "--harness", "none", "--allow", host, "--resolve", "model.test=127.0.0.1",
			"--env", "ANTHROPIC_BASE_URL=http://"+host, "--env", "ANTHROPIC_API_KEY=made-up",
			"--", "claude", "-p", "mend the sum", "--dangerously-skip-permissions").ok().shows("done").says("modified  sum.go")
		if got := fmt.Sprint(model.Requests()); !strings.Contains(got, "ok  \tsum") {
			t.Fatalf("the model never heard that the test passed: %s", got)
		}

		w.cordon("status").ok().shows("sum.go")
		w.cordon("diff").ok().shows("-func Sum(a, b int) int { return a - b }", "+func Sum(a, b int) int { return a + b }")
		if w.snapshot(".") != before {
			t.Fatal("the project changed before apply")
		}
		w.cordon("apply").ok()
		w.host("git status --short; grep -c 'a + b' sum.go").ok().prints(" M sum.go\n1\n")
		w.cordon("log").ok().shows("claude -p 'mend the sum'", "allowed "+host, "apply")
		w.cordon("verify").ok()
	})
}

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	testenv.Program(t, "curl")
	eachUser(t, func(t *testing.T, w *world) {
		var hits atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			hits.Add(1)
			fmt.Fprintln(w, "served")
		}))
		defer server.Close()
		host, pin := fmt.Sprint("site.test:", serverPort(server)), []string{"--resolve", "site.test=127.0.0.1"}
		fetch := fmt.Sprintf("curl -s http://%s/; curl -s --proxytunnel http://%[1]s/ || true", host)

		w.box(fetch, pin...).ok().shows("policy", "--allow "+host).omits("served").says("refused by policy: "+host+", 2 times", "--allow "+host)
		w.cordon("status", "--json").ok().shows(`"host": "site.test"`)
		w.box(fetch, append(pin, "--allow", "site.test")...).ok().omits("served")
		w.box(fetch, append(pin, "--allow", host, "--deny", "*.test")...).ok().omits("served")
		if hits.Load() != 0 {
			t.Fatal("a refused request reached the server")
		}
		w.box(fetch, append(pin, "--allow", strings.ToUpper(host))...).ok().prints("served\nserved\n")
	})
}
