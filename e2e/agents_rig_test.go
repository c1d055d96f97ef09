//go:build linux

package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/mockmodel"
	"cordon/internal/testenv"
)

// agentKey is the made-up key that no box may see.
const agentKey = "REAL-key-0123456789abcdef"

// providerHosts are all pinned to the test's own listener.
var providerHosts = []string{
	"model.test", "api.anthropic.com", "platform.claude.com", "api.openai.com", "chatgpt.com", "auth.openai.com",
	"generativelanguage.googleapis.com",
}

// keySearch prints where in a box it finds a key, a mock login's token or a
// placeholder. The brackets keep it from finding itself.
const keySearch = `#!/bin/sh
find_in() { where=$1; shift; grep -ahosE 'REAL[-]key|refresh[-][A-Z2-7]{26}|eyJhbGciOiJSUzI1NiJ[9]|cordon[_]placeholder' "$@" | sed "s/^/$where /"; }
{
	env | find_in environment
	find_in process /proc/[0-9]*/environ /proc/[0-9]*/cmdline
	for top in /* /dev/shm; do
		case $top in /proc|/sys|/dev|/usr|/opt|/nix) continue;; esac
		[ -L "$top" ] || find_in file -r -D skip --exclude-dir=node_modules --exclude=cordon --exclude=probe "$top"
	done
} | sort -u
`

// agentTask is what the mock model has an agent run.
const agentTask = `found=$(./search); echo "$found" > found; echo edited >> notes; echo ran-the-tool`

// agentWorld is a user who has the real CLIs, and a mock for a provider.
type agentWorld struct {
	*world
	model  *mockmodel.Model
	flags  []string // lead every provider's name to the mock
	others []string // more names for the certificate
}

func withAgents(w *world) *agentWorld {
	dir := os.Getenv("CORDON_TEST_AGENTS")
	if dir == "" {
		testenv.Missing(w.t, "the CLIs of .ci/agents, in the directory that CORDON_TEST_AGENTS names")
	}
	node := testenv.Program(w.t, "node")
	if os.Geteuid() == 0 {
		leaveTheNetwork(w.t)
	}
	if nodeDir := strings.TrimSuffix(node, "/node"); nodeDir != "/usr/bin" {
		w.onPath(nodeDir)
	}
	w.onPath(dir)
	w.write("search", keySearch)
	w.write("notes", "first\n")
	w.gitInit()
	a := &agentWorld{world: w, model: mockmodel.New(agentTask)}
	for _, host := range providerHosts {
		a.flags = append(a.flags, "--resolve", host+"=127.0.0.1")
	}
	return a
}

// leaveTheNetwork moves the test's goroutine, and so the listeners and the
// commands that it starts, to a namespace with nothing but loopback. The thread
// stays locked, so that it ends with the test.
func leaveTheNetwork(t *testing.T) {
	runtime.LockOSThread()
	must(t, unix.Unshare(unix.CLONE_NEWNET))
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	must(t, err)
	lo.SetUint16(unix.IFF_UP)
	must(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}

// serve starts the provider on a port of loopback, and returns the port.
func (a *agentWorld) serve(h http.Handler, port string, secure bool) string {
	l, err := net.Listen("tcp", "127.0.0.1:"+port)
	must(a.t, err)
	_, port, _ = net.SplitHostPort(l.Addr().String())
	if secure {
		l = tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{a.certificate()}})
	}
	server := &http.Server{Handler: h, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(l) }()
	a.t.Cleanup(func() { _ = server.Close() })
	return port
}

// serveAsProviders answers for the providers' own names, on port 443 of the
// test's own namespace.
func (a *agentWorld) serveAsProviders(h http.Handler) {
	needRoot(a.t)
	a.serve(h, "443", true)
}

// certificate makes one for every provider, and has the gateway trust it.
func (a *agentWorld) certificate() tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(a.t, err)
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mock provider"}, DNSNames: slices.Concat(providerHosts, a.others), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	must(a.t, err)
	a.write(a.root+"/provider.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	a.flags = append(a.flags, "--upstream-ca", a.root+"/provider.pem")
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (a *agentWorld) runArgs(args ...string) []string {
	return slices.Concat([]string{"run"}, a.flags, args)
}

func (a *agentWorld) agent(args ...string) result {
	a.t.Helper()
	return a.cordon(a.runArgs(args...)...)
}

// didTheTask checks, from outside, that the agent has run the tool in the box,
// that the provider got this credential alone, and that the box had none.
func (a *agentWorld) didTheTask(r result, credential string) {
	a.t.Helper()
	r.ok().shows("done").omits(credential)
	for _, req := range a.model.Requests() {
		if req.Method == http.MethodPost && strings.TrimPrefix(req.Auth, "Bearer ") != credential {
			r.fail("the provider got %+v", req)
		}
	}
	if !a.toolRan() || a.read("notes") != "first\n" {
		r.fail("the project has %q after %+v", a.read("notes"), a.model.Requests())
	}
	a.cordon("apply").ok()
	if a.read("notes") != "first\nedited\n" {
		r.fail("the edit is %q", a.read("notes"))
	}
	for line := range strings.Lines(a.read("found")) {
		if !strings.HasSuffix(line, " cordon_placeholder\n") {
			r.fail("the search of the box found:\n%s", a.read("found"))
		}
	}
	if found := a.run(a.command("grep", "-rlF", "-D", "skip", "--", credential, a.state)); found.stdout != "" {
		r.fail("cordon's state holds the credential: %s", found.stdout)
	}
}

func (a *agentWorld) toolRan() bool {
	return slices.ContainsFunc(a.model.Requests(), func(req mockmodel.Request) bool {
		return len(req.ToolResults) > 0 && strings.Contains(req.ToolResults[0].Text, "ran-the-tool")
	})
}

// bodyWatch notices a text in the requests that it passes on.
type bodyWatch struct {
	next http.Handler
	text string
	seen atomic.Bool
}

func (b *bodyWatch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if bytes.Contains(body, []byte(b.text)) {
		b.seen.Store(true)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	b.next.ServeHTTP(w, r)
}

// ownFiles describes the user's real configuration of all four CLIs.
func (a *agentWorld) ownFiles() (all string) {
	for _, name := range []string{".claude", ".claude.json", ".codex", ".gemini", ".config/opencode", ".local/share/opencode"} {
		if path := a.home + "/" + name; a.exists(path) {
			all += name + "\n" + a.snapshot(path)
		}
	}
	return all
}
