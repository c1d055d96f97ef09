//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cordon/internal/signing/signingtest"
)

func TestExportOfAWarmBoxThatAnAgentsKeySeals(t *testing.T) {
	t.Parallel()
	w, key := asUser(t), signingtest.Write(t, signingtest.NewECDSA(t))
	w.box("true").ok() // under the default key
	_, sshAdd := w.ownAgent()
	sshAdd(key).ok()
	w.write(w.home+"/seal.pub", w.read(key+".pub"))
	w.write(w.home+"/yes", "#!/bin/sh\ncd "+w.project+" && exec cordon approve $CORDON_QUESTION_ID\n")
	w.operatorSays(fmt.Sprintf("seal.key = '~/seal.pub'\napprovals.notify = [%q]\n", w.home+"/yes") +
		policyRule("ask", "exec", "touch asked") + policyRule("deny", "exec", "touch denied"))
	w.warm()
	w.box("touch asked; ! touch denied").ok()

	archive, page := w.home+"/e.tar.gz", w.home+"/e.html"
	w.cordon("export", archive).ok()
	w.cordon("verify", archive, "--signers", w.home+"/seal.pub").ok().shows("(agent)", "(file), up to record", "2 runs, 1 change pending")
	w.cordon("verify", archive, "--signers", w.state+"/seal_key.pub").exits(1).shows("not trusted")
	w.cordon("verify", archive, "--signers", w.home+"/seal.pub", "--level", "agent").exits(1)
	w.cordon("export", "--html", page).ok()
	for _, want := range []string{"asks for exec: touch asked", "by a person", "refused touch denied", "an earlier key, at the level file"} {
		if !strings.Contains(w.read(page), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
