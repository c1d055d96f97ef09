package testenv

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Mount mounts a file system as any user may, in namespaces that a child
// process holds, and returns a path that leads to it from here. It lasts until
// unmount is called or the test ends.
func Mount(t testing.TB, fstype, options string) (path string, unmount func()) {
	t.Helper()
	point := t.TempDir()
	holder := exec.Command(Program(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", //nolint:gosec // the test's own words
		`mount -t "$1" -o "$2" none "$3" && echo ready && read -r _; umount "$3"`, "sh", fstype, options, point)
	var stderr strings.Builder
	holder.Stderr = &stderr
	hold, err := holder.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := holder.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	unmount = sync.OnceFunc(func() { _, _ = hold.Close(), holder.Wait() })
	t.Cleanup(unmount)
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		unmount()
		Missing(t, fmt.Sprintf("a rootless %s mount (%s)", fstype, strings.TrimSpace(stderr.String())))
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, point), unmount
}
