//go:build linux

package e2e

import (
	"net"
	"path/filepath"
	"testing"
)

// serveName has a warm box answer on its port 3000 with a word.
func (w *world) serveName(box, word string) {
	w.t.Helper()
	w.box("echo "+word+" > index.html; "+devServer, "-b", box).ok()
}

func TestWarmBoxesShareAPortByName(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		needRoot(t)
		leaveTheNetwork(t) // so that port 3000 is the test's own
		w.needsOnPath("curl", "python3")
		w.cordon("up", "-b", "one", "-p", "3000").ok().says("127.0.0.1:3000 and http://one.project.localhost:3000")
		w.cordon("up", "-b", "Two_", "-p", "3000").ok().says("http://two.project.localhost:3000", "leads to another box")
		w.serveName("one", "first")
		w.serveName("Two_", "second")
		w.host("curl -sS http://one.project.localhost:3000 http://TWO.project.localhost:3000 http://localhost:3000").ok().prints("first\nsecond\nfirst\n")
		w.host("curl -sS http://127.0.0.2:3000").exits(7)
		w.cordon("status", "-b", "Two_", "--json").ok().shows(`"http://two.project.localhost:3000"`)

		w.cordon("down", "-b", "one").ok()
		w.host("curl -sS http://two.project.localhost:3000 http://one.project.localhost:3000").ok().shows("second\n", "no warm box has this address")

		w.dir = filepath.Join(w.home, "elsewhere/project")
		w.mkdir(w.dir)
		w.cordon("up", "-b", "Two_", "-p", "0:3000").ok().says("http://two.project-")
		w.cordon("down", "-b", "Two_").ok()
		w.dir = w.project
		w.cordon("down", "-b", "Two_").ok()

		own, err := net.Listen("tcp", "127.0.0.1:3000")
		must(t, err)
		w.cordon("up", "-p", "3000").exits(1).says("address already in use", "-p 0:3000")
		w.cordon("up", "-p", "0:3000").ok().says("no stable address")
		w.cordon("down").ok()
		must(t, own.Close())
		// A child that another test is just starting may hold the listener a little longer.
		eventually(t, "a free port", func() bool { return w.host("curl -sSm 5 http://127.0.0.1:3000").code == 7 })

		w.write(w.home+"/.config/cordon/config.toml", "[warm]\nrouter = false\n")
		w.cordon("up", "-p", "0:3000").ok().omits(".localhost", "stable")
		w.host("curl -sS http://127.0.0.1:3000").exits(7)
		w.cordon("down").ok()
	})
}
