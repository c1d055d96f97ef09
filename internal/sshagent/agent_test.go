package sshagent

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"cordon/internal/hostrule"
	"cordon/internal/sshagent/sshtest"
	"cordon/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configFor trusts the given known_hosts, and allows the given rules.
func configFor(t testing.TB, knownHosts string, allow ...string) Config {
	var rules hostrule.List
	for _, rule := range allow {
		must(t, rules.Allow(rule))
	}
	file := filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(file, []byte(knownHosts), 0o600))
	return Config{
		KnownHosts: []string{file, file + "-missing"},
		Allowed:    func(t hostrule.Target) bool { return rules.Check(t).Allowed },
		Rules: func() []string {
			allow, _, _ := rules.Describe()
			return allow
		},
	}
}

// rig is a real ssh-agent that holds one key, and a proxy for it.
type rig struct {
	t               *testing.T
	dir             string
	agent, proxy    string // their sockets
	public, knownAt string

	mu      sync.Mutex
	records []Signature
	logErr  error
}

func newRig(t *testing.T) *rig {
	dir, err := os.MkdirTemp("", "agent") // short enough for a socket
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r := &rig{t: t, dir: dir, agent: dir + "/agent", proxy: dir + "/proxy"}
	agent := exec.Command(testenv.Program(t, "ssh-agent"), "-D", "-a", r.agent)
	out, err := agent.StdoutPipe()
	must(t, err)
	must(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	r.public = r.ok(r.agent, "ssh-keygen -q -t ed25519 -N '' -f private && ssh-add -q private && mv private.pub key.pub && cat key.pub")
	return r
}

func (r *rig) serve(knownHosts string, allow ...string) {
	c := configFor(r.t, knownHosts, allow...)
	c.Socket, r.knownAt = r.agent, c.KnownHosts[0]
	c.Record = func(s Signature) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.records = append(r.records, s)
		return r.logErr
	}
	must(r.t, c.Check())
	l, err := net.Listen("unix", r.proxy)
	must(r.t, err)
	served := make(chan error)
	go func() { served <- Serve(l, c) }()
	r.t.Cleanup(func() { must(r.t, errors.Join(l.Close(), <-served)) })
}

func (r *rig) sh(socket, script string) (string, error) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = r.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "SSH_AUTH_SOCK=" + socket}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (r *rig) ok(socket, script string) string {
	r.t.Helper()
	out, err := r.sh(socket, script)
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// refused wants a script to fail through the proxy, and to work without it.
func (r *rig) refused(script string) {
	r.t.Helper()
	if out, err := r.sh(r.proxy, script); err == nil {
		r.t.Errorf("%s worked: %s", script, out)
	}
	r.ok(r.agent, script)
}

func (r *rig) last() Signature {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.records) == 0 {
		r.t.Fatal("nothing was recorded")
	}
	return r.records[len(r.records)-1]
}

// login trusts any server, as a box is free to, and reads no file of the user's.
func login(port string) string {
	return "ssh -F none -i key.pub -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=no " +
		"-o UserKnownHostsFile=/dev/null -o GlobalKnownHostsFile=/dev/null -o LogLevel=error -p " + port + " me@127.0.0.1 greet"
}

func TestSSHLogsInToAllowedHostsOnly(t *testing.T) {
	r := newRig(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	must(t, err)
	byRSA, _ := ssh.NewSignerFromKey(rsaKey)
	byEC, _ := ssh.NewSignerFromKey(ecKey)
	authority, certified, other := sshtest.NewKey(t), sshtest.NewKey(t), sshtest.NewKey(t)
	byCert, err := ssh.NewCertSigner(certify(t, authority, certified, nil, "ca.test"), certified)
	must(t, err)
	known := sshtest.Line("rsa.test", byRSA.PublicKey()) + sshtest.Line("[ec.test]:2222", byEC.PublicKey()) + sshtest.Line("other.test", other.PublicKey())
	must(t, os.WriteFile(r.dir+"/known", []byte(known), 0o600))
	hashed := r.ok("", "ssh-keygen -q -H -f known >/dev/null 2>&1 && ! grep -F .test known && cat known")
	r.serve(hashed+sshtest.Line("@cert-authority *.test", authority.PublicKey()), "rsa.test:22", "ec.test:2222", "ca.test:22")

	for want, key := range map[string]ssh.Signer{"rsa.test:22": byRSA, "ec.test:2222": byEC, "ca.test:22": byCert} {
		if got := r.ok(r.proxy, login(sshtest.Serve(t, key, r.public))); got != "hello me\n" {
			t.Errorf("got %q", got)
		}
		s := r.last()
		if s.Target.String() != want || s.User != "me" || s.Refused != "" || !strings.Contains(r.ok(r.proxy, "ssh-add -l"), " "+s.Key+" ") {
			t.Errorf("%s: recorded %+v", want, s)
		}
	}
	for _, key := range []ssh.Signer{other, sshtest.NewKey(t)} {
		r.refused(login(sshtest.Serve(t, key, r.public)))
		if s := r.last(); !strings.Contains(s.Refused, "allowed host") || s.HostKey != ssh.FingerprintSHA256(key.PublicKey()) {
			t.Errorf("recorded %+v", s)
		}
	}
	r.mu.Lock()
	r.logErr = errors.New("disk full")
	r.mu.Unlock()
	r.refused(login(sshtest.Serve(t, byEC, r.public)))
}

func TestTheAgentsOwnConstraintsHold(t *testing.T) {
	r := newRig(t)
	first, second := sshtest.NewKey(t), sshtest.NewKey(t)
	r.serve(sshtest.Line("first.test", first.PublicKey())+sshtest.Line("second.test", second.PublicKey()), "*.test:22")
	r.ok(r.agent, "ssh-add -q -H "+r.knownAt+" -h first.test private")
	r.ok(r.proxy, login(sshtest.Serve(t, first, r.public)))
	if out, err := r.sh(r.proxy, login(sshtest.Serve(t, second, r.public))); err == nil {
		t.Errorf("it logged in: %s", out)
	}
}

func TestNothingElseIsPassed(t *testing.T) {
	r := newRig(t)
	r.serve("", "*:22")
	r.refused("echo commit | ssh-keygen -Y sign -n git -f key.pub")
	if s := r.last(); !strings.Contains(s.Refused, "only logins") {
		t.Errorf("recorded %+v", s)
	}
	r.refused("ssh-add -T key.pub")
	r.refused("ssh-add private")
	r.refused("ssh-add -d key.pub")
	r.refused("ssh-add -D")
}

func TestLimits(t *testing.T) {
	r := newRig(t)
	r.serve("")
	lists := func(first []byte) bool {
		conn, err := net.Dial("unix", r.proxy)
		must(t, err)
		_, _ = conn.Write(append(first, 0, 0, 0, 1, msgList))
		_, err = readMessage(conn)
		context.AfterFunc(t.Context(), func() { _ = conn.Close() })
		return err == nil
	}
	if lists([]byte{0, 0, 0, 0}) || lists([]byte{0xff, 0, 0, 0}) {
		t.Error("a bad length does not end the connection")
	}
	served := 0
	for range maxClients + 5 {
		if lists(nil) {
			served++
		}
	}
	if served != maxClients {
		t.Errorf("%d are served at once", served)
	}
}

// lingering is a listener whose connections take until the test's end to return from Close.
type lingering struct {
	net.Listener
	until <-chan struct{}
}

type lingeringConn struct {
	net.Conn
	until <-chan struct{}
}

func (l lingering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lingeringConn{conn, l.until}, err
}

func (c lingeringConn) Close() error {
	defer func() { <-c.until }()
	return c.Conn.Close()
}

func TestAPlaceIsFreeOnceItsClientSeesTheEnd(t *testing.T) {
	r := newRig(t)
	l, err := net.Listen("unix", r.proxy)
	must(t, err)
	defer l.Close()
	go Serve(lingering{l, t.Context().Done()}, Config{Socket: r.agent}) //nolint:errcheck // its clients tell
	for i := range maxClients + 1 {
		conn, err := net.Dial("unix", r.proxy)
		must(t, err)
		_, _ = conn.Write([]byte{0, 0, 0, 1, msgList, 0, 0, 0, 0})
		answer, _ := io.ReadAll(conn)
		if _ = conn.Close(); len(answer) == 0 {
			t.Fatalf("client %d was turned away, though it was alone", i)
		}
	}
}

func TestCheck(t *testing.T) {
	for socket, want := range map[string]string{"": "SSH_AUTH_SOCK", t.TempDir() + "/none": "cannot reach"} {
		if err := (Config{Socket: socket}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
	}
}
