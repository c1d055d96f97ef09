package vm

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

func TestOnlyTheFileServerOpensTheShareAndItOpensNoProcess(t *testing.T) {
	busybox, dir := testenv.Program(t, "busybox"), t.TempDir()
	put(t, dir+"/file", "shared\n")
	for exports, want := range map[bool]string{false: "no file, a process", true: "a file, no process"} {
		j, err := newJail(&policy.Policy{})
		if err != nil {
			t.Fatal(err)
		}
		defer j.close() //nolint:errcheck // the test is over
		mounts := jailMounts([]wire.Mount{{Kind: wire.Bind, Source: dir, Target: "/project", Writable: true}})
		if err := j.build(append(mounts, wire.Mount{Kind: wire.Bind, Source: busybox, Target: "/busybox"})); err != nil {
			t.Fatal(err)
		}
		const script = `read x </share/project/file && echo -n a || echo -n no; echo -n ' file, '
			read x </proc/self/status && echo -n a || echo -n no; echo ' process'`
		if err := j.start(wire.Spawn{Argv: []string{"/busybox", "sh", "-c", "exec 2>&-; " + script}, Exports: exports}, os.Stdin); err != nil {
			t.Fatal(err)
		}
		if j.output.Wait(); !strings.HasSuffix(j.console.lastLines(), want) {
			t.Errorf("as the server: %v; want %q, and %s", exports, want, j.console.lastLines())
		}
	}
}
