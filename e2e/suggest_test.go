//go:build linux

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestInitWritesOnceAndTrustsNothing(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("web/package-lock.json", "{}")
		w.gitInit()
		must(t, os.Symlink(w.home+"/elsewhere", w.path("cordon.toml")))
		if w.cordon("init").code == 0 || w.exists(w.home+"/elsewhere") {
			t.Fatal("it wrote through a link")
		}
		must(t, os.Remove(w.path("cordon.toml")))
		w.dir = w.path("web")
		w.cordon("init").ok().shows(w.path("cordon.toml"), "@npm, for package-lock.json").says("cordon trust")
		w.cordon("run", "--plan", "true").ok().omits("registry.npmjs.org")
		w.cordon("trust", "--yes").ok()
		w.cordon("run", "--plan", "true").ok().shows("registry.npmjs.org")

		w.write("cordon.toml", "# mine\n")
		if w.cordon("init").exits(1).says("already there"); w.read("cordon.toml") != "# mine\n" {
			t.Fatal("the file was replaced")
		}
	})
}

func TestSuggestedRulesLiftTheRefusals(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("policy", "suggest").ok().prints("").says("nothing")
	w.needsOnPath("curl")
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	config := w.home + "/.config/cordon/config.toml"
	w.write(config, "[network]\nresolve = ['wanted.test=127.0.0.1', 'barred.test=127.0.0.1']\n")
	wanted, barred := "curl -fsS http://wanted.test:"+port, "curl -fsS http://barred.test:"+port
	w.box("! "+wanted+" && ! "+barred, "--deny", "barred.test").ok()
	lines := w.cordon("policy", "suggest").ok().shows("The box's wish", `match = "wanted.test:`+port, "denied by barred.test").stdout
	w.write(config, w.read(config)+lines)
	w.box(wanted + " && ! " + barred).ok()
	w.cordon("policy", "suggest").ok().omits("[[rule]]")
}

func TestASuggestedRuleLetsASecretThrough(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	w.setenv("KEY", realValue)
	rules, bound := policyRule("ask", "secret", "KEY"), s.bound("KEY@api.example.com")
	w.operatorSays(rules)
	w.box(curlKey+s.api, bound...).ok().shows("the secret KEY was not sent")
	lines := w.cordon("policy", "suggest").ok().shows(`match = "KEY@api.example.com:`+s.port).omits(realValue, `"network"`).stdout
	w.operatorSays(rules + lines)
	w.box(curlKey+s.api, bound...).ok()
	s.got(t, "api:real")
}

func TestASuggestedRuleLetsOnlyThatCommandRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.gitInit()
	const push = "git init -q --bare /tmp/remote; git -C . push -q /tmp/remote "
	w.box("! (" + push + "main)").ok()
	w.operatorSays(w.cordon("policy", "suggest").ok().shows(`action = "exec"`, "push -q /tmp/remote main").stdout)
	w.box(push + "main; ! (" + push + "--force main)").ok()
}
