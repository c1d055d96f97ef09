//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/signing/signingtest"
	"cordon/internal/sshagent/sshtest"
	"cordon/internal/testenv"
)

// sealWith writes the operator's [seal] table.
func (w *world) sealWith(keys string) {
	w.write(w.home+"/.config/cordon/config.toml", "[seal]\n"+keys+"\n")
}

// keepKey gives the world's user a private file and its .pub.
func (w *world) keepKey(name, from string) {
	w.write(name, w.read(from))
	w.write(name+".pub", w.read(from+".pub"))
	must(w.t, os.Chmod(w.path(name), 0o600))
}

// ownAgent starts an ssh-agent of the user's, and returns a function that has
// ssh-add talk to it.
func (w *world) ownAgent() (socket string, sshAdd func(args ...string) result) {
	socket = w.home + "/keys/agent"
	w.mkdir(w.home + "/keys")
	agent := w.command(testenv.Program(w.t, "ssh-agent"), "-D", "-a", socket)
	must(w.t, agent.Start())
	w.t.Cleanup(func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
	})
	w.setenv("SSH_AUTH_SOCK", socket)
	sshAdd = func(args ...string) result {
		cmd := w.command("ssh-add", args...)
		cmd.SysProcAttr.Credential = nil // it wants its user in /etc/passwd
		return w.run(cmd)
	}
	eventually(w.t, "the agent", func() bool { return sshAdd("-l").code == 1 })
	return socket, sshAdd
}

func TestSealsByAnAgentsKey(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		private := signingtest.NewECDSA(t)
		key := signingtest.Write(t, private)
		w.box("echo one > f").ok()
		w.write(w.home+"/seal.pub", w.read(key+".pub"))
		w.sealWith(`key = "~/seal.pub"`)
		w.box("echo ran").exits(125).prints("").says("SSH_AUTH_SOCK is not set", "ssh-add")
		_, sshAdd := w.ownAgent()
		w.box("echo ran").exits(125).prints("").says("does not have the sealing key", "ssh-add")
		if w.cordon("apply").exits(1); w.exists("f") {
			t.Fatal("applied with no key to seal it")
		}
		sshAdd(key).ok()
		w.cordon("apply").ok()
		w.cordon("verify").ok().shows("(agent)", "earlier key: SHA256:", "(file), up to record")

		// The key goes away during a run, which is then sealed like a crash.
		run := w.start("echo ready; read x")
		sshAdd("-D").ok()
		run.finish().exits(125).says("does not have the sealing key")
		w.cordon("verify").exits(1).shows("no seal covers it")
		sshAdd(key).ok()
		w.box("true").ok()
		w.cordon("verify").ok().shows("unattested: ")

		root := signingtest.Issuer{}.Authority(t, "maker")
		token := root.Authority(t, "token")
		w.write(w.home+"/piv.pem", string(signingtest.PEM(token.Attest(t, private.Public()), token.Cert, root.Cert)))
		w.write("root.pem", string(signingtest.PEM(root.Cert)))
		w.sealWith("key = '~/seal.pub'\nattestation = '~/piv.pem'")
		w.box("true", "-b", "piv").ok()
		w.cordon("verify", "-b", "piv").ok().shows("(agent)", "not believed: the seal claims the level hardware")
		w.cordon("verify", "-b", "piv", "--level", "hardware").exits(1).shows("no root was given")
		w.cordon("verify", "-b", "piv", "--level", "hardware", "--roots", "root.pem").ok().shows("(hardware)", "CN=maker")

		w.sealWith("")
		sshAdd("-D").ok()
		w.box("true").ok()
		w.cordon("verify").ok().shows("(file)\n", "(agent), up to record")
	})
}

func TestARunDoesNotJoinABoxThatCannotSeal(t *testing.T) {
	t.Parallel()
	w, key := asUser(t), signingtest.Write(t, signingtest.NewECDSA(t))
	_, sshAdd := w.ownAgent()
	sshAdd(key).ok()
	w.write(w.home+"/seal.pub", w.read(key+".pub"))
	w.sealWith(`key = "~/seal.pub"`)
	keeper := w.start("echo ready; read x")
	w.box("echo ran").ok().prints("ran\n")
	sshAdd("-D").ok()
	w.box("echo ran").exits(125).prints("").says("does not have the sealing key", "ssh-add")
	sshAdd(key).ok()
	keeper.finish().ok()
	w.cordon("verify").ok().omits("unattested")

	w.write("cordon.toml", "[seal]\nkey = '~/other.pub'\n")
	w.cordon("trust", "--yes").exits(2).says("seal.key")
}

func TestVerifyTrustsOnlyTheSigners(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true").ok()
	own, other := w.read(w.state+"/seal_key.pub"), w.read(signingtest.Write(t, signingtest.NewECDSA(t))+".pub")
	w.write("other.pub", other)
	w.cordon("verify", "--signers", "other.pub").exits(1).shows("not trusted")

	w.host("mkdir copy; cp " + w.logDir() + "/log.jsonl " + w.logDir() + "/seal " + w.state + "/seal_key.pub copy").ok()
	w.setenv("XDG_STATE_HOME", w.home+"/stranger")
	w.cordon("verify", "copy").exits(1).shows("not trusted")
	w.write("signers", "them "+other+"ci@example.test namespaces=\"cordon-seal\" "+own)
	var report struct{ Signer, Level string }
	if w.cordon("verify", "--json", "--signers", "signers", "copy").ok().decode(&report); report.Signer != "ci@example.test" || report.Level != "file" {
		t.Errorf("%+v", report)
	}
	w.write("signers", `ci valid-before="20200101" `+own)
	w.cordon("verify", "--signers", "signers", "copy").exits(1).shows("signers:1 has it expire")
	w.cordon("verify", "--signers", "signers", "--at", "20191231", "copy").ok()
	w.cordon("verify", "--signers", "copy/seal", "copy").exits(2).says("copy/seal:1")
}

func TestABoxCannotUseTheSealingKey(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		socket, sshAdd := w.ownAgent()
		key, other := signingtest.Write(t, signingtest.NewECDSA(t)), signingtest.Write(t, signingtest.NewECDSA(t))
		sshAdd(key, other).ok()
		w.keepKey(w.home+"/keys/seal", key)
		host := sshtest.NewKey(t)
		port := sshtest.Serve(t, host, w.read(key+".pub"))
		w.write(w.home+"/.ssh/known_hosts", sshtest.Line("[forge.test]:"+port, host.PublicKey()))
		lend := []string{"--ssh-agent", "--allow", "forge.test:" + port, "--resolve", "forge.test=127.0.0.1"}
		login, show := "ssh -o BatchMode=yes -p "+port+" git@forge.test greet", []string{"--read", w.home + "/keys"}

		// The controls: until the key seals, all of this works.
		w.box(login, lend...).ok().prints("hello git\n")
		w.box("cat ~/keys/seal; test -S ~/keys/agent", show...).ok().shows("PRIVATE KEY")
		w.box("true", "--host-socket", socket).ok()

		w.sealWith(`key = "~/keys/seal.pub"`)
		w.box("ssh-add -L; "+login, lend...).exits(255).says("Permission denied").
			shows(strings.Fields(w.read(other + ".pub"))[1]).omits(strings.Fields(w.read(key + ".pub"))[1])
		w.box("cat ~/keys/seal || true; test ! -S ~/keys/agent", show...).ok().omits("PRIVATE KEY")
		w.box("echo ran", "--host-socket", socket).exits(125).prints("").says("could forge its own seal")
		w.box("echo ran", "--write", w.home+"/keys").exits(125).prints("").says("is for sealing")

		w.keepKey("seal", key)
		w.sealWith(`key = "seal"`)
		w.box("echo ran").exits(125).prints("").says("is for sealing")

		// It is still trusted here, so it is still not lent.
		w.sealWith("")
		w.box(login, lend...).exits(255)
	})
}
