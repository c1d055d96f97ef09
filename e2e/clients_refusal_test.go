//go:build linux

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestRefusalSaysThatItIsPolicy(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		s := w.servePlainSite(saying("hello"))
		w.box("curl -sS $URL", s.known()...).ok().
			shows("Blocked by cordon's network policy", s.host, "cordon run --allow "+s.host).says("--allow " + s.host)
		w.box(unproxied+"curl -sS $URL", s.known()...).exits(6).says("--allow site.test")
		w.box(unproxied+"curl -sS $URL", s.known("--allow", "site.test")...).exits(7).says("--allow " + s.host)
		w.box("curl -sS $URL", s.allowed("--deny", "*.test")...).ok().shows("denied by *.test")
		if s.requests.Load() != 0 {
			t.Error("a refused request arrived")
		}
		w.cordon("log").ok().shows("site.test", "not on the allowlist")
		w.box(unproxied+"curl -sS $URL", s.allowed()...).ok().prints("hello")
	})
}

func TestResolverAnswersOnlyAllowedNames(t *testing.T) {
	w := inWorld(t, "getent")
	flags := []string{"--allow", "*.site.test", "--deny", "no.site.test"}
	w.box("getent ahostsv4 a.site.test", flags...).ok().shows("198.18.")
	w.box("getent ahosts no.site.test", flags...).exits(2).says("no.site.test", "denied by")
	w.box("getent ahosts c2VjcmV0.other.test", flags...).exits(2).says("--allow c2vjcmv0.other.test")
	var status struct {
		LastRun struct{ Denied []struct{ Host string } } `json:"last_run"`
	}
	if w.cordon("status", "--json").ok().decode(&status); fmt.Sprint(status.LastRun.Denied) != "[{c2vjcmv0.other.test}]" {
		t.Errorf("denied: %v", status.LastRun.Denied)
	}
}

func TestLiveAllowReachesARefusedName(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.servePlainSite(saying("hello"))
	run := w.start(unproxied+"curl -s $URL || echo ready; read x; curl -sS $URL", s.known("--deny", "other.test")...)
	w.cordon("allow", "other.test").exits(1).says("denied by other.test")
	w.cordon("allow", "GET "+s.host).exits(1).says("certificate authority does not cover site.test")
	w.cordon("allow", s.host).ok()
	run.finish().ok().prints("hello")
}

func TestEmptyOrUnreadableRulesAllowNothing(t *testing.T) {
	w := inWorld(t, "curl")
	s, config := w.servePlainSite(saying("hello")), w.home+"/.config/cordon/config.toml"
	rules := fmt.Sprintf("[network]\nallow = [%q]\n", "GET,HEAD "+s.host)
	w.write(config, rules)
	w.box("curl -sS $URL", s.known()...).ok().prints("hello")

	w.host("chmod 0 " + config).ok()
	w.box("curl -sS $URL", s.known()...).exits(125).prints("").says("config.toml", "permission denied")
	w.host("chmod 600 " + config).ok()
	w.write(config, strings.Replace(rules, "HEAD", "HAED", 1))
	w.box("curl -sS $URL", s.known()...).exits(125).prints("").says("HAED", "not a method")
	w.write(config, "[network]\nallow = []\n")
	w.box("curl -sS $URL", s.known()...).ok().shows("not on the allowlist")
	if n := s.requests.Load(); n != 1 {
		t.Errorf("%d requests arrived", n)
	}
}

func TestOpenNetworkStopsAtTheHostsLoopback(t *testing.T) {
	w := inWorld(t, "curl")
	port := serveStream(t, func(c net.Conn) {
		_, _ = c.Read(make([]byte, 1024))
		fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\nhello")
	})
	script := "curl -sS --noproxy '' http://127.0.0.1:" + port
	w.box(script, "--allow", "*:*").ok().shows("a loopback address")
	w.box(script, "--allow", "127.0.0.1:"+port).ok().prints("hello")
}
