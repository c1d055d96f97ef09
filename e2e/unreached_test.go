//go:build linux

package e2e

import (
	"net"
	"testing"
)

func TestASummaryNamesAnAllowedHostThatDidNotAnswer(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	// The near end of a connection keeps a port at which nothing listens.
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	near, err := net.Dial("tcp4", l.Addr().String())
	must(t, err)
	defer near.Close()
	_, port, _ := net.SplitHostPort(near.LocalAddr().String())
	host := "down.test:" + port
	flags := []string{"--allow", host, "--resolve", "down.test=127.0.0.1"}
	fetch, listed := "curl -s https://"+host+" || curl -s https://"+host+" || true", "allowed, but not reached: "+host+", 2 times ("

	w.box(fetch, flags...).ok().says(listed, "connection refused").omits("by policy")
	w.warm(flags...)
	w.box(fetch).ok().says(listed)
	w.box("true").ok().omits("not reached")
}
