package signingtest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/testenv"
)

// Agent is a real ssh-agent that lives as long as a test.
type Agent struct {
	Socket string
	t      testing.TB
	env    []string
}

// StartAgent starts one with no keys.
func StartAgent(t testing.TB) *Agent {
	dir := shortDir(t)
	a := &Agent{Socket: dir + "/agent", t: t}
	must(t, os.WriteFile(dir+"/softhsm.conf", []byte("directories.tokendir = "+dir+"\n"), 0o600))
	must(t, os.WriteFile(dir+"/pin", []byte("1234\n"), 0o600))
	a.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "SSH_AUTH_SOCK=" + a.Socket, "SOFTHSM2_CONF=" + dir + "/softhsm.conf"}
	cmd := exec.Command(testenv.Program(t, "ssh-agent"), "-D", "-a", a.Socket)
	cmd.Env = a.env
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("unix", a.Socket)
		if err == nil {
			must(t, conn.Close())
			return a
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Shell runs a script that can reach the agent, and returns its output.
func (a *Agent) Shell(script string, args ...string) string {
	a.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Env = a.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		a.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// AddSoftHSM has a token generate a key, as pkcs11-tool names its type, gives
// the token to the agent, and returns the path of the public key.
func (a *Agent) AddSoftHSM(keyType string) string {
	modules, _ := filepath.Glob("/usr/lib*/softhsm/libsofthsm2.so")
	if len(modules) == 0 {
		testenv.Missing(a.t, "SoftHSM")
	}
	testenv.Program(a.t, "softhsm2-util")
	testenv.Program(a.t, "pkcs11-tool")
	a.Shell(`softhsm2-util --init-token --free --label seal --pin 1234 --so-pin 123456
		pkcs11-tool --module "$1" --login --pin 1234 --keypairgen --key-type "$2" --id 01 --label seal
		SSH_ASKPASS_REQUIRE=never ssh-add -s "$1" < ~/pin`, modules[0], keyType)
	a.t.Cleanup(func() { a.Shell(`ssh-add -e "$1"`, modules[0]) })
	return File(a.t, []byte(a.Shell("ssh-add -L")))
}

// shortDir is for sockets, whose paths are limited to about 100 bytes.
func shortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "cordon-agent-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

// fido is an agent with one sk-ssh-ed25519 key, after OpenSSH's PROTOCOL.u2f.
type fido struct {
	agent.Agent
	key   ed25519.PrivateKey
	flags byte
}

func (f fido) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	application, digest := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data)
	state := []byte{f.flags, 0, 0, 0, 7}
	blob := ed25519.Sign(f.key, append(append(application[:], state...), digest[:]...))
	return &ssh.Signature{Format: ssh.KeyAlgoSKED25519, Blob: blob, Rest: state}, nil
}

// ServeFIDO stands in for an agent with a FIDO token, whose signatures have
// the given flags. It returns the socket and the path of the public key.
func ServeFIDO(t testing.TB, flags byte) (socket, public string) {
	point, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	parsed, err := ssh.ParsePublicKey(ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(point), "ssh:"}))
	must(t, err)
	socket = shortDir(t) + "/agent"
	l, err := net.Listen("unix", socket)
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = agent.ServeAgent(fido{agent.NewKeyring(), key, flags}, conn)
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = l.Close()
		serving.Wait()
	})
	return socket, File(t, ssh.MarshalAuthorizedKey(parsed))
}
