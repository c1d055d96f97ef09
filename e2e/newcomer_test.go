//go:build linux

package e2e

import "testing"

func TestIgnoredWorkIsPointedTo(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--copy"}} {
		w := asUser(t)
		w.write(".gitignore", "deps\nout*\n")
		w.write("deps/tool", "1\n")
		w.write("out-of-the-host", "1\n")
		w.gitInit()
		w.box("cat deps/tool", flags...).ok()
		w.cordon("status").ok().omits("--ignored")
		w.box(`rm deps/tool; touch "$(printf 'out\033')"`, flags...).ok()
		w.cordon("status").ok().shows("no changes").says("(deps, out", "cordon status --ignored").omits("\x1b", "host")
		w.cordon("apply").ok().says("nothing to apply", "cordon status --ignored")
		w.cordon("discard").ok().says("nothing to discard", "(deps, out", "cordon discard --ignored")
		w.cordon("discard", "--ignored").ok().omits("git-ignored")
		w.box("cat deps/tool", flags...).ok().prints("1\n")
		w.cordon("status").ok().omits("--ignored")
	}
}

func TestFirstStepsSayWhatFits(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("verify").exits(1).says("first `cordon run`")
	w.cordon("init").ok()
	w.sitDown().types("cordon trust; echo status=$?\n").sees("needs no trust", "status=0")
	w.cordon("check", "pytest", "-q").exits(2).says("goes after --")
	w.cordon("check", "--nonesuch").exits(2).omits("goes after --")
	w.cordon("run", "--timeout", "0s", "true").exits(125).says("the shortest is 1ms")
	w.cordon("check", "--", "true").ok().omits("cordon apply")
	w.box("touch 0 1 2 3 4 5 6 7 8 9").ok().says("... and 2 more")
	w.cordon("check", "--", "true").ok().says("cordon apply --verified")
}
