//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// exportAndUnpack exports the default box, and opens the archive with tar in ~/out.
func (w *world) exportAndUnpack() (out string) {
	w.t.Helper()
	testenv.Program(w.t, "tar")
	w.host("cordon export ~/e.tgz; rm -rf ~/out; mkdir ~/out; tar -xf ~/e.tgz -C ~/out").ok()
	return w.home + "/out"
}

func TestExportConvincesAStranger(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("old", "one\ntwo\n")
		w.gitInit()
		w.setenv("TOKEN", "a-made-up-value-4711")
		w.box(`echo three >> old; printf 'a\r\n\377\033[2J' > 'odd name'; printf '\0\1' > blob`, "--env", "TOKEN", "--allow", "first.test").ok()
		w.box("true", "--expose", "TOKEN").ok()
		w.write(w.home+"/.config/cordon/config.toml", "[network]\nallow = [\"later.test\"]\n")
		out := w.exportAndUnpack()

		w.cordon("diff").ok().prints(w.read(out + "/changes.patch"))
		w.host("git clone -q . ~/clone; cd ~/clone; git apply ~/out/changes.patch; cat old 'odd name' blob").ok().prints("one\ntwo\nthree\na\r\n\xff\x1b[2J\x00\x01")
		w.host("cat ~/out/policy-*").ok().shows("first.test", "TOKEN").omits("later.test")
		w.host("cat ~/out/*").ok().omits("a-made-up-value-4711")
		for line := range strings.Lines(w.cordon("log", "--json", "--type", "start").ok().stdout) {
			var start struct {
				Digest string `json:"policy_digest"`
			}
			must(t, json.Unmarshal([]byte(line), &start))
			policy := w.read(out + "/policy-" + strings.TrimPrefix(start.Digest, "sha256:") + ".txt")
			if got := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(policy))); got != start.Digest {
				t.Errorf("the policy hashes to %s, and its run names %s", got, start.Digest)
			}
		}
		w.host("cat ~/out/statement.json").ok().shows(`"_type": "https://in-toto.io/Statement/v1"`, fmt.Sprintf("%x", sha256.Sum256([]byte(w.read(out+"/changes.patch")))))

		other := asUser(t)
		other.dir = other.home
		other.write(other.home+"/e.tgz", w.read(w.home+"/e.tgz"))
		other.write(other.home+"/signers", "sender "+w.read(w.state+"/seal_key.pub"))
		before := other.snapshot(other.home)
		other.cordon("verify", "e.tgz").exits(1).shows("not trusted").says("--signers FILE")
		other.cordon("verify", "e.tgz", "--signers", "signers").ok().shows("signer: sender", "2 runs, 3 changes pending").omits("not included")
		if other.snapshot(other.home) != before {
			t.Error("verify wrote something")
		}
	})
}

func TestExportBindsEveryMember(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo 1 > a").ok()
	w.exportAndUnpack()
	w.host("mv ~/out ~/earlier").ok()
	w.box("echo 2 > a").ok()
	w.exportAndUnpack()
	repack := func(tamper string) result {
		return w.host("rm -rf ~/t; cp -r ~/out ~/t; cd ~/t; " + tamper + "; tar -cf ../t.tar .; cordon verify --json ../t.tar")
	}
	repack("true").ok().shows(`"ok": true`)
	for tamper, member := range map[string]string{
		"cp ../earlier/changes.patch .":                           "changes.patch",
		"cp ../earlier/changes.patch ../earlier/statement.json .": "statement.json",
		"echo x | tee -a policy-* >&2":                            "policy-",
		"rm policy-*":                                             "policy-",
		"cp changes.patch applied-2.patch":                        "applied-2.patch",
		"touch README":                                            "./README",
		`sed -i 's/echo 2/echo 3/' log.jsonl`:                     "log.jsonl",
		"cp ../earlier/seal .":                                    "log.jsonl",
		"ln -sf ../out/changes.patch .":                           "./changes.patch",
		"sed -i s/default/other/ statement.json":                  "statement.json",
	} {
		repack(tamper).exits(1).shows(`"ok": false`, `"member": "`+member)
	}
}

func TestExportAfterApplyAndDuringARun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("dir/gone", "bye\n")
	w.gitInit()
	w.box("echo new > a; echo later > b; rm -r dir").ok()
	w.cordon("apply", "a", "dir").ok()
	out := w.exportAndUnpack()
	w.cordon("verify", w.home+"/e.tgz").ok().shows("patch: applied-").omits("not included")
	w.host("git clone -q . ~/clone; cd ~/clone; git apply ~/out/applied-*.patch; ls; git apply ~/out/changes.patch; cat a b").ok().prints("a\nnew\nlater\n")

	must(t, os.RemoveAll(w.logDir()+"/applied"))
	policies, _ := filepath.Glob(w.logDir() + "/policies/*")
	w.write(policies[0], "changed")
	w.cordon("export", w.home+"/e.tgz").ok()
	w.cordon("verify", w.home+"/e.tgz").ok().shows("not included: the policy of 1 run", "not included: the patch of 1 apply")

	run := w.start("echo going > c; echo ready; read x")
	w.exportAndUnpack()
	w.cordon("verify", w.home+"/e.tgz").ok().shows("2 runs").omits("not included: the policy", "unattested")
	w.host("cat " + out + "/changes.patch").ok().shows("+going")
	run.finish().ok()
	w.cordon("verify").ok().omits("unattested")
}

func TestExportLosesNoFileAndHidesNoDamage(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("notes", "mine\n")
	w.cordon("export", "e.tar").exits(1).says("nothing to export")
	w.box("exit 3").exits(3)
	w.cordon("export", "notes").exits(2).says("--force")
	w.cordon("export", "no/such/e.tar").exits(2).says("cannot write no/such/e.tar")
	w.cordon("export", ".", "--force").exits(2).says("not a regular file")
	w.cordon("verify", "notes").exits(1).shows("not an archive")
	w.cordon("verify", "e.tar").exits(2).says("cannot read e.tar")
	w.cordon("export", "e.html").ok().says("add --html")
	w.cordon("log", "e.html").exits(2).says("tar -xf")
	w.cordon("export", "e.tar", "--json").ok().shows(`"format": "tar"`)
	w.host(`sed -i '2s/exit 3/exit 0/' ` + w.logDir() + "/log.jsonl").ok()
	w.cordon("export", "e.tar").exits(1).says("record 2")
	w.cordon("verify", "e.tar").ok()
	w.cordon("export", "--html", "e.html").exits(1).says("record 2")
	w.host("ls -A; cat notes; grep -c FAILED e.html").ok().prints("e.html\ne.tar\nnotes\nmine\n1\n")
}

func TestExportedPageShowsHostileTextAsText(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo first > applied").ok()
	w.cordon("apply").ok()
	w.box(`printf '</code><script>x()</script>\342\200\256\033[2J\n' > '<img src=x>'; getent hosts refused.test || true`).ok()
	w.cordon("export", "--html", w.home+"/e.html").ok()
	w.host("cat ~/e.html").ok().omits("<script", "<img", "\u202e", "\x1b").
		shows("default-src 'none'", `&lt;/code&gt;&lt;script&gt;x()&lt;/script&gt;\u202e\x1b[2J`, "&lt;img src=x&gt;", "<td><code>refused.test", "<code>first</code>", "run.backend", "matched its seal")
}

func TestExportOfAWarmBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("up", "--allow", "warm.test").ok()
	t.Cleanup(func() { w.cordon("down") })
	w.box("echo joined > a").ok()
	w.exportAndUnpack()
	w.cordon("verify", w.home+"/e.tgz").ok().omits("not included")
	w.host("cat ~/out/policy-* ~/out/changes.patch").ok().shows("warm.test", "+joined")
	w.cordon("down").ok()
	w.cordon("verify").ok().omits("unattested")
	w.cordon("log").ok().shows("the box is warm", "an archive was made", "the box ended")
}
