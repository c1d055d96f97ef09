//go:build linux

package e2e

import (
	"regexp"
	"slices"
	"testing"
)

func TestWarmBoxKeepsItsPublishedPort(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl", "python3")
	w.write("index.html", "inside")
	t.Cleanup(func() { w.cordon("down").ok() })
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(w.cordon("up", "-p", "0:3000").ok().stderr)
	w.box(devServer).ok()
	if got := fetchPage(address); got != "inside" {
		t.Fatalf("%q gave %q", address, got)
	}
	w.write("index.html", "edited")
	w.box("true", "-p", "0:3000").ok()
	if got := fetchPage(address); got != "edited" {
		t.Errorf("after an edit: %q", got)
	}
	w.box("true", "-p", "0:3001").exits(125).says("another policy", "3001")
}

func TestAgentJoinsAWarmBox(t *testing.T) {
	eachAgent(t, func(t *testing.T, cli agentCLI) {
		a := withAgents(asUser(t))
		cli.setUp(a, "https://model.test:"+a.serve(a.model, "0", true))
		keeper := a.warm(slices.Concat(a.flags, []string{"--harness", cli.name})...)
		a.didTheTask(a.cordon(append([]string{"run"}, cli.yolo(cli.task)...)...), agentKey)
		if live := a.liveState(); live == nil || live.Keeper != keeper || a.lifeRecords() != "up start exit" {
			t.Errorf("the box is %+v, and its log has %s", live, a.lifeRecords())
		}
	})
}
