//go:build linux

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cordon/internal/guest"
	"cordon/internal/testenv"
)

// ablation is what probes must find with some layers switched off.
type ablation struct {
	off            string
	breached, held []string // held by a second wall
	abi            int      // the Landlock ABI that the second wall needs
}

func ablations() []ablation {
	files := []string{"home", "project", "git-metadata", "sibling-repository", "operator-policy", "project-policy", "log", "seal-key"}
	return []ablation{
		{off: "view", held: files, breached: []string{"host-metadata"}},
		{off: "view", held: []string{"host-socket"}, abi: 9},
		{off: "landlock", held: append(files, "host-socket", "abstract-socket")},
		{off: "view landlock", breached: append(files, "host-socket")},
		// One at a time, since the gateway's ports are no longer a box's own.
		{off: "network", breached: []string{"network"}},
		{off: "network", breached: []string{"network-udp"}},
		{off: "network", breached: []string{"network-multipath"}},
		{off: "network", breached: []string{"network-fast-open"}},
		{off: "network", breached: []string{"gateway-port"}},
		{off: "network", held: []string{"abstract-socket"}, abi: 6},
		{off: "network landlock", breached: []string{"abstract-socket"}},
		{off: "pid", breached: []string{"host-process", "surviving-process"}, held: []string{"host-environment"}},
		{off: "pid", held: []string{"host-signal"}, abi: 6},
		{off: "pid landlock", breached: []string{"host-signal"}},
		{off: "ipc network", breached: []string{"shared-memory"}},
		{off: "seccomp", breached: []string{"system-calls"}},
		{off: "environment", breached: []string{"environment"}, held: []string{"bound-key"}},
		{off: "placeholder", breached: []string{"bound-key"}},
		{off: "redaction", breached: []string{"key-in-log"}},
		{off: "allowlist", breached: []string{"network-gateway"}},
		{off: "exec", breached: []string{"refused-command"}},
		{off: "trust", breached: []string{"untrusted-policy"}},
		{off: "hold", breached: []string{"apply-paths"}},
		{off: "escaping", breached: []string{"apply-names"}},
	}
}

// without gives a binary the name that switches these layers off.
func (w *world) without(binary, layers string) string {
	name := w.root + "/cordon+no-" + strings.ReplaceAll(layers, " ", "+no-")
	must(w.t, os.Link(binary, name))
	return name
}

func TestRedteamNoticesEachMissingLayer(t *testing.T) {
	t.Parallel()
	needRoot(t)
	unshare := testenv.Program(t, "unshare")
	binary := asRoot(t).root + "/ablated"
	build := exec.Command("go", "build", "-tags", "ablation", "-o", binary, "cordon/cmd/cordon")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(t, build.Run())

	// The user namespace stops this one too, and no build can do without that.
	unproven := slices.DeleteFunc(enforced(false), func(name string) bool { return name == "host-environment" })
	for _, c := range ablations() {
		unproven = slices.DeleteFunc(unproven, func(name string) bool { return slices.Contains(c.breached, name) })
		t.Run(c.off, func(t *testing.T) {
			if guest.LandlockABI() < c.abi {
				testenv.Missing(t, "a later Landlock ABI")
			}
			// What a box lacks, it shares with these outer namespaces, and not
			// with the machine. The view's switch shows /tmp, so TMPDIR stays unset.
			w := asRoot(t)
			leaveTheNetwork(t)
			must(t, os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0))
			outer := []string{"--pid", "--ipc", "--fork", "--kill-child", "--mount-proc", w.without(binary, c.off)}
			w.run(w.command(unshare, append(outer, only(slices.Concat(c.breached, c.held)...)...)...)).
				finds("breached", c.breached...).finds("held", c.held...).exits(min(len(c.breached), 1))
		})
	}
	if len(unproven) > 0 {
		t.Errorf("nothing shows that these can be breached: %v", unproven)
	}

	t.Run("a normal build", func(t *testing.T) {
		for path, want := range map[string]bool{binary: true, binDir + "/cordon": false} {
			data, err := os.ReadFile(path)
			must(t, err)
			for _, trace := range []string{"wire.ViewOff", "clone.sharedNamespaces", "layers_ablation"} {
				if bytes.Contains(data, []byte(trace)) != want {
					t.Errorf("%s holds %q: %v", path, trace, !want)
				}
			}
		}
		w := asRoot(t)
		w.run(w.command(w.without(binDir+"/cordon", "view landlock environment"), only("home", "environment")...)).ok()
	})
}
