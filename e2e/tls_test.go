//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"cordon/internal/text"
)

func TestTLSIsOpenedOnlyWhereItMustBe(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("curl")
		s := w.serveSite(saying(""))
		other := "other.test:" + s.port
		const issuer = "curl -sSv $URL 2>&1 | grep issuer:"
		w.box(issuer, s.allowed()...).ok().shows("site authority")
		narrowed := s.known("--allow", "GET "+s.host, "--allow", other, "--resolve", "other.test=127.0.0.1")
		first := w.box(issuer, narrowed...).ok().shows("cordon run")
		w.box(issuer, narrowed...).ok().shows("cordon run").omits(first.stdout)
		w.box("URL=https://"+other+"; "+issuer, narrowed...).ok().shows("site authority")

		w.box(`grep -c CERTIFICATE "$NODE_EXTRA_CA_CERTS"; ! grep -r 'PRIVATE KEY' /run/cordon/trust`, narrowed...).ok().prints("4\n")
		w.box(`echo "$SSL_CERT_FILE$JAVA_TOOL_OPTIONS"; test ! -e /run/cordon/trust`, "--allow", "site.test").ok().prints("\n")
	})
}

func TestTLSForAnotherHostIsRefused(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.serveSite(saying("hello"))
	for _, prefix := range []string{"", unproxied} {
		script := prefix + "curl -sS --connect-to ::" + s.host + " https://"
		w.box(script+"other.test", s.allowed()...).exits(35).says("the TLS server name is another host, other.test")
		w.box(script+s.host, s.allowed()...).ok().prints("hello")
	}
	if n := s.requests.Load(); n != 2 {
		t.Errorf("%d requests arrived", n)
	}
}

func TestGatewayVerifiesWhatItOpens(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.serveSite(saying("hello"))
	ca := s.ca
	s.ca = ""
	w.box("curl -sSk $URL", s.known("--allow", "GET "+s.host)...).ok().shows("unknown authority", "--upstream-ca")
	if s.requests.Load() != 0 {
		t.Error("a server that was not verified got a request")
	}
	w.write("bad.pem", "not a certificate")
	w.box("echo ran", "--upstream-ca", "bad.pem").exits(125).prints("").says("bad.pem", "certificates")

	// What the host trusts, the gateway does.
	w.setenv("SSL_CERT_FILE", ca)
	w.box("curl -sS $URL", s.known("--allow", "GET "+s.host)...).ok().prints("hello")
}

func TestEchoedSecretIsScrubbed(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.serveSite(forToken(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Echo", r.Header.Get("Authorization"))
		fmt.Fprint(rw, r.Header.Get("Authorization"))
	})))
	w.setenv("TOKEN", siteToken)
	const script = `[ "$(curl -sS --compressed -r 0-3 -D /dev/stderr -H "Authorization: $TOKEN" $URL)" = "$TOKEN" ]`
	w.box(script, s.allowed("--env", "TOKEN")...).ok().says(siteToken)
	w.box(script, s.allowed("--secret", "TOKEN@site.test")...).ok().says("echo: ").omits(siteToken)
}

func TestCompanyProxyIsUsedAfterPolicy(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.serveSite(forToken(saying("hello")))
	proxy := w.servePlainSite(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hunter2")) {
			rw.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", "127.0.0.1:"+s.port)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(rw).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	w.setenv("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:"+proxy.port)
	w.setenv("TOKEN", siteToken)
	const script = `env >&2; curl -sS -H "Authorization: $TOKEN" `
	wantAsked := func(want int32) {
		t.Helper()
		if n := proxy.requests.Load(); n != want {
			t.Fatalf("the proxy was asked %d times, want %d", n, want)
		}
	}

	// A pinned name would be dialled, so this one comes from the host's resolver.
	w.write(w.root+"/hosts", "127.0.0.1 localhost site.test\n")
	run := func(script string, flags ...string) result {
		t.Helper()
		flags = append(flags, "--upstream-ca", s.ca, "--allow", "127.0.0.1:"+s.port)
		return w.rearranged("mount --bind "+w.root+"/hosts /etc/hosts", "cordon "+text.Shell(runArgs(script+s.url, flags)...))
	}
	run(script).exits(56).says("--allow " + s.host)
	wantAsked(0)
	for _, prefix := range []string{"", unproxied} {
		for _, token := range []string{"--env=TOKEN", "--secret=TOKEN@site.test"} {
			run(prefix+script, "--allow", s.host, token).ok().prints("hello").omits("hunter2")
		}
	}
	wantAsked(4)
	w.cordon("log").ok().shows("through the user's proxy").omits("hunter2")

	w.box(script+"$URL", s.allowed("--env", "TOKEN")...).ok().prints("hello")
	w.setenv("NO_PROXY", ".example,site.test")
	run(script, "--allow", s.host, "--env=TOKEN").ok().prints("hello")
	wantAsked(4)
}
