//go:build linux

package e2e

import "testing"

func TestRiskRefusesAWeakerBackendAndChoosesNone(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo ran", "--risk", "medium").ok().shows("ran")
	w.box("echo ran", "--risk", "high").exits(125).says("a kernel of its own", "--backend vm")
	w.box("echo ran", "--risk", "medium", "--backend", "landlock").exits(125).says("namespaces of its own")
	w.box("echo ran", "--risk", "extreme").exits(125).says("low, medium or high")

	w.write("cordon.toml", "[run]\nbackend = 'landlock'\n")
	w.cordon("trust", "--yes")
	w.box("echo ran").exits(125).says("a project cannot choose the landlock backend", "cordon.toml:2")
	w.box("echo ran", "--backend", "native").ok().shows("ran")
}

func TestNoRunJoinsAWeakerBoxThanItsConfigurationAsks(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.warmUp()
	for _, config := range []string{"run.risk = 'high'", "run.backend = 'vm'"} {
		w.ownConfig(config)
		w.box("echo ran").exits(125).says("live on the native backend", "a kernel of its own", "cordon down")
	}
	w.ownConfig("run.risk = 'medium'")
	w.box("echo ran").ok().shows("ran")
}
