package box

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"cordon/internal/sys"
)

func TestRecoveryWaitsForTheGuestThatTheLockNames(t *testing.T) {
	b := &Box{data: t.TempDir()}
	guest := exec.Command("sh", "-c", `read x; sleep 0.1; : > "$0/last-write"`, b.data)
	goOn, err := guest.StdinPipe()
	if err == nil {
		err = guest.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Wait() //nolint:errcheck // its file is what is judged
	await := func(note string) {
		if err := os.WriteFile(b.data+"/lock", []byte(note), 0o600); err != nil {
			t.Error(err)
		}
		b.awaitOrphans()
	}
	pid := guest.Process.Pid
	for _, other := range []string{"", "r", fmt.Sprintf("r%d 1\n", pid)} {
		await(other)
	}
	_ = goOn.Close()
	await(fmt.Sprintf("r%d %s\n99\n", pid, sys.StartOf(pid)))
	if _, err := os.Stat(b.data + "/last-write"); err != nil {
		t.Error("it did not wait:", err)
	}
}
