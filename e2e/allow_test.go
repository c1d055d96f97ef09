//go:build linux

package e2e

import (
	"path/filepath"
	"testing"
)

func (w *world) controlSockets() []string {
	sockets, err := filepath.Glob(w.state + "/boxes/*/*/control-*.sock")
	must(w.t, err)
	return sockets
}

func TestAllowWidensEveryLiveRunOfABox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := w.keyServer()
		host := "late.test:" + s.plainPort
		try := `curl -sf http://` + host + ` || echo refused; curl -sf --noproxy '*' http://` + host + ` || echo refused; `
		start := func(flags ...string) *live {
			return w.start(try+"echo ready; read x; "+try, append(flags, "--resolve", "late.test=127.0.0.1", "--deny", "denied.test")...)
		}
		w.cordon("allow", host, "*.b.test").exits(1).says("no live run", "--allow "+host+" --allow '*.b.test'", "[network]")
		lasting, throwaway, elsewhere := start(), start("--rm"), start("-b", "elsewhere")
		s.got(t)

		w.cordon("allow").exits(2)
		w.cordon("allow", host, "https://a.test/").exits(2).says("not a URL")
		w.cordon("allow", host, "-b", "missing").exits(2).says("no box called missing")
		w.cordon("allow", "denied.test").exits(1).says("denied by denied.test")
		w.cordon("allow", host, "--json").ok().says("in 2 of the 2 live runs").printsJSON(`{"box":"default","allowed":["` + host + `"]}`)
		lasting.finish().ok().prints("served\nserved\n")
		throwaway.finish().ok().prints("served\nserved\n")
		elsewhere.finish().ok().prints("refused\nrefused\n")
		w.box(try, "--resolve", "late.test=127.0.0.1").ok().prints("refused\nrefused\n")

		if records := w.accessRecords("allow"); len(records) != 2 || records[0].Rule != host {
			t.Errorf("recorded %+v", records)
		}
		if w.cordon("verify").ok(); len(w.controlSockets()) > 0 {
			t.Errorf("left behind: %q", w.controlSockets())
		}
	})
}

func TestAKilledRunIsNotLive(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	l := w.start("echo ready; read x")
	must(t, l.cmd.Process.Kill())
	l.wait()
	w.cordon("allow", "a.test").exits(1).says("no live run")
	w.host("touch -d yesterday " + w.controlSockets()[0]).ok()
	if w.box("true").ok(); len(w.controlSockets()) > 0 {
		t.Errorf("left behind: %q", w.controlSockets())
	}
}

func TestNoBoxReachesAControlSocket(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		// A short state directory, so that the probe can name the socket.
		w.state = w.root + "/cordon"
		w.setenv("XDG_STATE_HOME", w.root)
		l := w.start("echo ready; read x; cordon allow a.test")
		socket := w.controlSockets()[0]
		w.run(w.command("probe", "dial", "unix", socket)).prints("ok\n")
		w.box("probe dial unix "+socket, "--rm").ok().prints("ENOENT\n")
		for _, flags := range [][]string{{"--read", w.root}, {"--write", filepath.Dir(socket)}, {"--read", socket}, {"--host-socket", socket}} {
			w.box("probe dial unix "+socket, append(flags, "--rm")...).omits("ok\n")
		}
		l.finish().exits(1).says("from inside its box")
		if records := w.accessRecords("allow"); len(records) > 0 {
			t.Errorf("recorded %+v", records)
		}
	})
}

func TestAllowingTheLoopbackNamesTheFlagThatIsMeant(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	run := w.start("echo ready; read x")
	w.cordon("allow", "localhost:3000").ok().says("--host-port 3000")
	run.finish().ok()
}
