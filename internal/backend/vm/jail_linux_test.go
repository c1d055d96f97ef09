package vm

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// tries names what works, of what a program in the jail might do.
const tries = `exec 2>&-
	read x <$shown/file && echo -n 'read '
	(echo more >>$shown/file) && echo -n 'write '
	$busybox chmod 600 $shown/file && echo -n 'chmod '
	(echo more >>$project/file) && echo -n 'edit '
	read x </proc/self/status && echo -n 'process '
	x=$($busybox ip link) && echo -n 'socket '
	$busybox unshare -U $busybox true && echo -n 'namespace '
	echo end`

func TestWhatTheJailsProgramsMayDo(t *testing.T) {
	busybox, dir := testenv.Program(t, "busybox"), t.TempDir()
	for _, name := range []string{"shown", "project", "upper", "work"} {
		put(t, dir+"/"+name+"/file", "first\n")
	}
	if err := os.Remove(dir + "/upper/file"); err != nil {
		t.Fatal(err)
	}
	// Landlock does not judge a chmod, so that one shows the mount to be read-only.
	for exports, want := range map[bool]string{false: "process socket end", true: "read edit end"} {
		j := builtJail(t, shareDir, append(jailMounts([]wire.Mount{
			{Kind: wire.Bind, Source: dir + "/shown", Target: "/shown"},
			{Kind: wire.Overlay, Source: dir + "/project", Target: "/project", Upper: dir + "/upper", Work: dir + "/work", Writable: true},
		}), wire.Mount{Kind: wire.Bind, Source: busybox, Target: "/busybox"}))
		env := []string{"busybox=/busybox", "shown=/share/shown", "project=/share/project"}
		if err := j.start(wire.Spawn{Argv: []string{"/busybox", "sh", "-c", tries}, Env: env, Exports: exports}, os.Stdin); err != nil {
			t.Fatal(err)
		}
		if j.output.Wait(); !strings.HasSuffix(j.console.lastLines(), "\n  "+want) {
			t.Errorf("as the server: %v; want %q, and %s", exports, want, j.console.lastLines())
		}
		_ = j.close()
	}
	for name, want := range map[string]string{"shown": "first\n", "project": "first\n", "upper": "first\nmore\n"} {
		if got, err := os.ReadFile(dir + "/" + name + "/file"); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	control := exec.Command(busybox, "sh", "-c", tries)
	control.Env = []string{"busybox=" + busybox, "shown=" + dir + "/shown", "project=" + dir + "/project"}
	if got, err := control.Output(); string(got) != "read write chmod edit process socket namespace end\n" {
		t.Errorf("without a jail: %q, %v", got, err)
	}
}

func TestAnOrdinaryBoxStartsNoFileServerAndKeepsNoCapability(t *testing.T) {
	j := builtJail(t, "", append(jailMounts(nil), wire.Mount{Kind: wire.Bind, Source: testenv.Program(t, "busybox"), Target: "/busybox"}))
	spawn := wire.Spawn{Argv: []string{"/busybox", "grep", "-c", "^Cap.*0000000000000000", "/proc/self/status"}, Exports: true, Chroots: true}
	if err := j.start(spawn, os.Stdin); err == nil || !strings.Contains(err.Error(), "exports nothing") {
		t.Errorf("starting a file server: %v", err)
	}
	spawn.Exports = false
	if err := j.start(spawn, os.Stdin); err != nil {
		t.Fatal(err)
	}
	if j.output.Wait(); !strings.HasSuffix(j.console.lastLines(), "\n  5") {
		t.Errorf("want five empty sets of capabilities, and %s", j.console.lastLines())
	}
}

func builtJail(t *testing.T, export string, mounts []wire.Mount) *jail {
	t.Helper()
	j, err := newJail(&policy.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = j.close() })
	if j.Built, err = j.SetUp(wire.Setup{Mounts: mounts, Export: export, Resolver: view.ResolverAddress}); err != nil {
		t.Fatal(err)
	}
	return j
}
