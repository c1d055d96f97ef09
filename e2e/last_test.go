//go:build linux

package e2e

import "testing"

func TestLastRepeatsARun(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("sub/file", "")
		w.gitInit()
		w.cordon("run", "--last").exits(125).says("no run to repeat")
		w.dir = w.path("sub")
		w.cordon("run", "-b", "run", "sh", "-c", `echo x >> count; echo $CORDON_BOX ${PWD##*/} $(wc -l < count) "$0"; exit 3`, "it's").exits(3).prints("run sub 1 it's\n")
		w.dir = w.project
		w.cordon("run", "no-such-command").exits(127)
		w.cordon("run", "--last").exits(3).prints("run sub 2 it's\n").says("again: cordon run -b run -- sh")
		w.cordon("run", "--last", "--rm").exits(3).prints("run sub 1 it's\n")
		w.cordon("-b", "run", "--timeout=1h", "run", "printenv", "CORDON_BOX").ok()
		w.cordon("run", "--last").ok().prints("run\n").says("again: cordon run -b run --timeout=1h -- printenv")
		w.cordon("run", "--last", "true").exits(125).says("takes none")
	})
}

func TestGCKeepsARunThatIsStillRepeated(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("run", "true").ok()
	w.host("touch -d '31 days ago' " + w.state + "/last/*").ok()
	w.cordon("run", "--last").ok()
	w.cordon("gc").ok()
	w.cordon("run", "--last").ok()
}

func TestLastKeepsNoKey(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const key = "made-up-key-0123456789"
	w.setenv("KEY", key)
	w.box("echo $A", "--env", "A="+key).ok()
	w.host("grep -r " + key + " " + w.state + "/last").exits(1)
	w.cordon("run", "--last").exits(125).says("--env A=VALUE")
	w.cordon("run", "--last", "--env", "A=new").ok().prints("new\n")
	for _, first := range []string{"down", "up --secret KEY@api.test"} {
		w.host("cordon " + first + "; cordon run true; cordon run --secret KEY@api.test true $KEY").ok()
		w.host("grep -r " + key + " " + w.state + "/last").exits(1)
		w.cordon("run", "--last").exits(125).says("held a secret")
	}
	w.cordon("down").ok()
}
