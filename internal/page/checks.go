package page

// Checks is where the pending changes stand with their checks.
type Checks struct {
	Verified bool
	// Past says that nothing is pending, and the rows are of earlier changes.
	Past bool
	Rows []Check
}

// Check is where one check stands, in words.
type Check struct {
	Name, Word, Detail, Subject string
	Warnings                    []string
	Bad                         bool
}

func (w *writer) checks(c Checks) {
	if len(c.Rows) == 0 {
		return
	}
	w.printf("<h2 id=checks>Checks</h2>\n")
	switch {
	case c.Past:
		w.printf("<p class=faint>Nothing is pending. These are the last results, of earlier changes.</p>\n")
	case c.Verified:
		w.printf("<p><b>Verified:</b> each check had a fresh pass on the pending changes when this page was made.</p>\n")
	default:
		w.printf("<p class=warning><b>Not verified:</b> what is pending now lacks a fresh pass. The timeline has each earlier result.</p>\n")
	}
	w.printf("<table class=list><tr><th>Check<th>Stands<th>\n")
	for _, row := range c.Rows {
		class := ""
		if row.Bad {
			class = "bad"
		}
		w.printf(`<tr class="%s"><td class=fit><code>%s</code><td class=fit><span class=tag>%s</span><td>%s<small>%s</small>`, class, row.Name, row.Word, row.Detail, row.Subject)
		for _, warning := range row.Warnings {
			w.printf("<small>warning: %s</small>", warning)
		}
		w.printf("\n")
	}
	w.printf("</table>\n")
}
