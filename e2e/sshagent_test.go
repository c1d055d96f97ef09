//go:build linux

package e2e

import (
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"cordon/internal/sshagent/sshtest"
	"cordon/internal/testenv"
)

func TestTheSSHAgentSignsLoginsToAllowedHostsOnly(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.box("true", "--ssh-agent").exits(125).says("SSH_AUTH_SOCK is not set")
		socket := w.root + "/agent"
		agent := w.command(testenv.Program(t, "ssh-agent"), "-D", "-a", socket)
		must(t, agent.Start())
		t.Cleanup(func() {
			_ = agent.Process.Kill()
			_ = agent.Wait()
		})
		w.setenv("SSH_AUTH_SOCK", socket)
		// On the host, OpenSSH's tools refuse a user who is not in /etc/passwd.
		onHost := func(script string) result {
			cmd := w.command("sh", "-ec", script)
			cmd.SysProcAttr.Credential = nil
			return w.run(cmd)
		}
		eventually(t, "the agent", func() bool { return onHost("ssh-add -l").code == 1 })
		public := onHost("ssh-keygen -q -t ed25519 -N '' -f ~/key; ssh-add -q ~/key; cat ~/key.pub").ok().stdout
		w.write("key.pub", public)

		forgeKey, privateKey := sshtest.NewKey(t), sshtest.NewKey(t)
		forge, private := sshtest.Serve(t, forgeKey, public), sshtest.Serve(t, privateKey, public)
		w.write(w.home+"/.ssh/known_hosts", sshtest.Line(knownhosts.HashHostname("[forge.test]:"+forge), forgeKey.PublicKey()))
		w.write(w.home+"/.ssh/known_hosts2", sshtest.Line("[private.test]:"+private, privateKey.PublicKey()))
		reach := []string{
			"--allow", "forge.test:" + forge, "--resolve", "forge.test=127.0.0.1", "--resolve", "private.test=127.0.0.1",
			// This allowed name leads to the private host, as a relay would.
			"--allow", "relay.test:" + private, "--resolve", "relay.test=127.0.0.1",
		}
		lend := append([]string{"--ssh-agent"}, reach...)
		const ssh = "ssh -o BatchMode=yes "
		toForge, toRelay := ssh+"-p "+forge+" git@forge.test greet", ssh+"-o StrictHostKeyChecking=no -p "+private+" root@relay.test greet"

		w.box(toForge, reach...).exits(255).says("Permission denied")
		w.box(toForge+"; ! grep -rs private.test /etc/ssh ~/.ssh", lend...).ok().prints("hello git\n")
		w.box(toRelay, lend...).exits(255).says("refused by policy: a signature", "allowed host")
		const sign = "ssh-keygen -Y sign -n git -f key.pub < key.pub"
		w.box("! "+sign+" && ! ssh-add -D", lend...).ok().says("only logins")
		onHost(sign).ok()

		l := w.start("echo ready; read x; "+toRelay, lend...)
		w.cordon("allow", "private.test:"+private).ok()
		l.finish().ok().prints("hello root\n")

		var got []string
		for _, s := range w.accessRecords("signature") {
			if s.Refused != "" {
				s.Host = "refused"
			}
			got = append(got, s.User+"@"+s.Host)
		}
		if want := "git@forge.test root@refused @refused root@private.test"; strings.Join(got, " ") != want {
			t.Errorf("recorded %q, want %s", got, want)
		}
	})
}
