package timeline

import "cordon/internal/journal"

// describePurpose comes before the command of a run that the configuration started.
func describePurpose(e journal.Start) string {
	return unlessEmpty("%s: ", e.Purpose+unlessEmpty(" %s", e.Name))
}
