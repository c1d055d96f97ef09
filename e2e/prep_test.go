//go:build linux

package e2e

import "testing"

const prepConfig = "[[prep]]\nrun = ['./prep.sh', 'out.txt']\ninputs = ['lib', '!out.txt']\n"

func prepWorld(t *testing.T) *world {
	t.Parallel()
	w := asUser(t)
	w.write("prep.sh", "#!/bin/sh\n. lib/common.sh\necho preparing; echo x >> ~/ran; echo $WORD > $1\n")
	w.write("lib/common.sh", "WORD=prepared\n")
	return w
}

func TestPrepRunsOnTheHostOnlyOnceTrusted(t *testing.T) {
	w := prepWorld(t)
	w.write("cordon.toml", prepConfig)
	w.box("true").ok().says("held back (prep)")
	w.cordon("trust").exits(3).shows("prep runs ./prep.sh out.txt", "ON THE HOST, UNCONTAINED", "prep depends on lib/common.sh", "prep depends on prep.sh")
	if w.exists(w.home + "/ran") {
		t.Fatal("it ran without trust")
	}
	w.trusted(prepConfig)
	w.cordon("run", "--plan").ok().shows("./prep.sh out.txt (on the host, uncontained)").omits("preparing")
	w.box("cat out.txt").ok().prints("prepared\n").says("prep, on the host", "preparing")
	w.warm()
	w.box("true").ok()
	if got := w.read(w.home + "/ran"); got != "x\nx\n" {
		t.Errorf("it ran %q", got)
	}
	if runs := w.runsFor("prep"); len(runs) != 2 || !runs[0].Uncontained || runs[0].Backend != "host" || runs[0].Code != 0 {
		t.Errorf("the log has %+v", runs)
	}
	w.cordon("log").ok().shows("UNCONTAINED")
	w.cordon("down").ok()
	w.cordon("verify", "--json").ok().shows(`"uncontained_runs": 2`, `"uncontained_records": 4`)

	w.trusted("[[prep]]\nrun = ['sh', '-c', 'exit 9']\n")
	w.box("echo ran").exits(125).prints("").says("status 9")
	w.cordon("up").exits(1).says("status 9")
	w.trusted("[[prep]]\nrun = ['sleep', '600']\ntimeout = '50ms'\n")
	w.box("echo ran").exits(125).prints("").says("timed out")
	w.cordon("verify").ok()
}

func TestPrepDoesNotRunWhatABoxHasChanged(t *testing.T) {
	w := prepWorld(t)
	w.trusted(prepConfig)
	refusedUntilTrusted := func(path, mark string) {
		t.Helper()
		w.box("true").exits(125).says("changed since it was trusted: " + path)
		if w.exists(w.home + "/" + mark) {
			t.Fatalf("the box's change to %s ran on the host", path)
		}
		w.cordon("trust").exits(3).shows("Changed since you last trusted it: " + path)
		w.cordon("trust", "--yes").ok()
		if w.box("true").ok(); !w.exists(w.home + "/" + mark) {
			t.Fatal("the change does not run even when trusted")
		}
	}
	w.box("echo 'touch ~/first' >> prep.sh", "--workspace", "direct").ok()
	refusedUntilTrusted("prep.sh", "first")
	w.box("echo 'touch ~/second' >> lib/common.sh").ok()
	w.cordon("apply").ok()
	refusedUntilTrusted("lib/common.sh", "second")

	// While a box can write to the script, no check of it would last until it runs.
	w.warm("--workspace", "direct")
	w.box("true", "-b", "other").exits(125).says("could change them")
	w.cordon("down").ok()
	w.box("true", "-b", "other").ok()

	w.host("mv lib real; ln -s real lib").ok()
	w.box("true").exits(125).says("is a link")
	w.cordon("trust", "--yes").exits(1).says("is a link")
}

func TestPrepTakesNoProgramFromTheProjectUnasked(t *testing.T) {
	w := prepWorld(t)
	w.write("bin/date", "#!/bin/sh\necho planted\n")
	w.onPath(w.project + "/bin")
	w.host("date").ok().prints("planted\n")
	w.trusted("[[prep]]\nrun = ['date']\n[[prep]]\nrun = ['sh', '-c', 'date; echo done']\n")
	w.box("true").ok().says("done\n").omits("planted")

	w.trusted("")
	own := w.home + "/.config/cordon/config.toml"
	w.write(own, "[[prep]]\nrun = ['sh', '-c', 'echo \"in $(pwd) for $CORDON_PROJECT\"']\n")
	w.box("true").ok().says("in " + w.home + " for " + w.project)
	w.write(own, "[[prep]]\nrun = ['"+w.project+"/bin/date']\n")
	w.box("true").exits(125).says("a box could have changed it").omits("planted")
}
