package approve

import (
	"context"
	"os/exec"

	"cordon/internal/sys"
)

// withoutBus uses the Notification Center. The words are the script's arguments,
// and never its text. It is not taken down again.
func withoutBus(ctx context.Context, n Notice) (delivered bool) {
	ctx, cancel := context.WithTimeout(ctx, busPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/osascript",
		"-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
		"--", "cordon: box "+n.Box+" asks about "+n.Action, "Run `cordon approve` in "+n.Project)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, sys.Session()
	return cmd.Run() == nil
}
