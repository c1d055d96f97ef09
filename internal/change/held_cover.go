package change

// CoversHeld says why a mount at a path of the project would lie on, in or just
// above a held path, or returns "". hold is as in Config.
func CoversHeld(path string, hold []string) string {
	h := newHolder(hold)
	if reason := h.match(path, true); reason != "" {
		return reason
	}
	return h.reason(path, true)
}
