//go:build linux

package e2e

import "fmt"

// execRule spells one rule for commands.
func execRule(decision, match string) string {
	return fmt.Sprintf("[[rule]]\naction = \"exec\"\nmatch = %q\ndecision = %q\n", match, decision)
}

// allowPush lifts the question that comes before a push.
func (w *world) allowPush() {
	w.write(w.home+"/.config/cordon/config.toml", execRule("allow", "git push*"))
}
