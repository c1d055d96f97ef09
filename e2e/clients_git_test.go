//go:build linux

package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cordon/internal/sshagent/sshtest"
	"cordon/internal/testenv"
)

// forge holds org/repo.git and private/repo.git, each with one commit.
type forge struct {
	t   *testing.T
	dir string
}

func newForge(t *testing.T) forge {
	f := forge{t, t.TempDir()}
	f.output(`git init -q -b main seed; cd seed; echo hello > file; git add file
		git -c user.name=f -c user.email=f@example.test commit -qm first
		for owner in org private; do git clone -q --bare -c http.receivepack=true . ../$owner/repo.git; done`)
	return f
}

func (f forge) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = f.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir}
	return cmd
}

func (f forge) output(script string) string {
	f.t.Helper()
	out, err := f.command(script).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func (f forge) wantCommits(want string) {
	f.t.Helper()
	if got := f.output("git -C org/repo.git rev-list --count --all"); got != want+"\n" {
		f.t.Fatalf("the forge has %s commits, want %s", got, want)
	}
}

func (f forge) http() http.Handler {
	return &cgi.Handler{
		Path: testenv.Program(f.t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + f.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
}

// ssh serves org/repo.git to the holder of a key, and returns the port.
func (f forge) ssh(hostKey ssh.Signer, user ssh.PublicKey) string {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(user) {
			return nil, ssh.ErrNoAuth
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	return serveStream(f.t, func(conn net.Conn) {
		_, channels, global, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(global)
		for offer := range channels {
			if channel, requests, err := offer.Accept(); err == nil {
				f.session(channel, requests)
			}
		}
	})
}

func (f forge) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for r := range requests {
		if _ = r.Reply(r.Type == "exec", nil); r.Type != "exec" {
			continue
		}
		cmd := f.command("git upload-pack org/repo.git")
		if strings.Contains(string(r.Payload), "receive-pack") {
			cmd = f.command("git receive-pack org/repo.git")
		}
		stdin, _ := cmd.StdinPipe()
		go func() { _, _ = io.Copy(stdin, channel) }()
		if cmd.Stdout = channel; cmd.Run() == nil {
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		}
		return
	}
}

const commitAndPush = `; cd /tmp/repo; cat file; git commit -q --allow-empty -m more; git push -q`

func TestGitOverHTTPS(t *testing.T) {
	w, f := inWorld(t, "git"), newForge(t)
	w.allowPush()
	s := w.serveSite(forToken(f.http()))
	w.eachWay(s, "git clone -q https://me:$TOKEN@"+s.host+"/org/repo.git /tmp/repo"+commitAndPush, func(r result) { r.prints("hello\n") })
	f.wantCommits("5")
}

func TestGitOverSSH(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("git", "ssh")
		w.allowPush()
		_, private, _ := ed25519.GenerateKey(nil)
		user, err := ssh.NewSignerFromKey(private)
		must(t, err)
		block, err := ssh.MarshalPrivateKey(private, "")
		must(t, err)
		f, hostKey := newForge(t), sshtest.NewKey(t)
		port := f.ssh(hostKey, user.PublicKey())
		w.write("key", string(pem.EncodeToMemory(block)))
		must(t, os.Chmod(w.path("key"), 0o600))
		w.write("hosts", sshtest.Line("[site.test]:"+port, hostKey.PublicKey()))
		w.setenv("TOKEN", siteToken)

		script := `export GIT_SSH_COMMAND="ssh -i $PWD/key -o UserKnownHostsFile=$PWD/hosts -o BatchMode=yes"
			git clone -q ssh://git@site.test:` + port + `/org/repo.git /tmp/repo` + commitAndPush
		allow := func(rule string, more ...string) []string {
			return append([]string{"--resolve", "site.test=127.0.0.1", "--allow", rule}, more...)
		}
		w.box(script, allow("site.test")...).exits(128).says("--allow site.test:" + port)
		w.box(script, allow("site.test:"+port)...).ok().prints("hello\n")
		w.box(unproxied+script, allow("site.test:"+port, "--secret", "TOKEN@site.test")...).ok().prints("hello\n")
		f.wantCommits("3")
	})
}

// In a box, root's files seem to be nobody's, and ssh refuses to include those.
func TestSSHTakesNoOffenceAtItsSystemConfiguration(t *testing.T) {
	w := inWorld(t, "ssh")
	setup := w.scratchEtc() + "; echo Include /etc/ssh/more.conf >/etc/ssh/ssh_config; echo Compression yes >/etc/ssh/more.conf"
	w.rearranged(setup, "cordon run -- ssh -G site.test").ok().shows("hostname site.test")
	w.rearranged(setup, "cordon run -- stat -c %u /etc/ssh/more.conf").ok().prints("65534\n")
}

func TestFetchFromAForgeButNeverPush(t *testing.T) {
	w, f := inWorld(t, "git"), newForge(t)
	w.allowPush() // so that the gateway is what stops it
	s := w.serveSite(f.http())
	const script = "git clone -q $URL/org/repo.git /tmp/repo" + commitAndPush
	fetchOnly := s.known("--allow", "GET,HEAD "+s.host+"/org/**", "--allow", "POST "+s.host+"/org/*/git-upload-pack")
	for _, prefix := range []string{"", unproxied} {
		w.box(prefix+script, fetchOnly...).exits(1).prints("hello\n").says("--allow 'POST " + s.host + "/org/repo.git/git-receive-pack'")
		w.box(prefix+script, s.allowed("--deny", "POST site.test/**/git-receive-pack")...).exits(1).prints("hello\n").says("denied by POST site.test")
		w.box(prefix+"git ls-remote $URL/private/repo.git", fetchOnly...).exits(128).says("remote: Blocked by cordon's network policy")
	}
	f.wantCommits("1")
	w.box(script, s.allowed()...).ok()
	f.wantCommits("2")
}
