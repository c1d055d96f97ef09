package timeline

import "cordon/internal/journal"

// describePurpose comes before the command of a run that the configuration started.
func describePurpose(e journal.Start) string {
	if e.Purpose == journal.ForPrep {
		return "prep, UNCONTAINED on the host: "
	}
	return unlessEmpty("%s: ", e.Purpose+unlessEmpty(" %s", e.Name))
}
