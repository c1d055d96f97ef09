//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"cordon/internal/testenv"
)

// Under the engine's own default profile and capabilities, with cordon as PID 1 or below it.
func TestLandlockInsideDocker(t *testing.T) {
	t.Parallel()
	r := asRoot(t).withDocker()
	image := r.image("localhost/box:1", []string{testenv.Program(t, "busybox")})
	const script = `mkdir -p ~/project ~/shown; cd ~/project; echo key > ~/key; echo text > ~/shown/file
		cordon run true || echo native $?
		walled() { cordon run -q --backend landlock --read ~/shown -- "$@"; }
		walled sh -c 'cat ~/shown/file; cat "$0" || chmod 600 ~/shown/file || echo closed; echo new > file; chmod +x file; sleep 600 &' ~/key
		walled probe try own 8080 @name | grep -c ' ok$'
		pidof sleep || test -e file || echo clean
		cordon apply >&2; test -x file; cat ~/key
		exec cordon run -q --backend landlock -- cat file`
	for _, uid := range []int{0, 1000} {
		r.ask("run", "--rm", "--network", "none", "--user", fmt.Sprint(uid), "--env", "HOME=/home/user", "--tmpfs", "/home:exec,mode=777",
			"--volume", filepath.Join(binDir, "cordon")+":/bin/cordon:ro", "--volume", filepath.Join(binDir, "probe")+":/bin/probe:ro", image, "sh", "-ec", script).
			ok().prints("native 125\ntext\nclosed\n9\nclean\nkey\nnew\n").says("--backend landlock")
	}
}
