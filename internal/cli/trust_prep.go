package cli

import (
	"fmt"
	"maps"
	"slices"

	"cordon/internal/policy"
	"cordon/internal/prep"
	"cordon/internal/text"
)

// prepJSON is what trusting a project's file would let run on the host.
type prepJSON struct {
	Commands [][]string `json:"commands"`
	// Files are those to whose content the trust is bound, and Changed those of
	// them that differ from what was trusted before.
	Files   []string `json:"files"`
	Changed []string `json:"changed"`
}

// describePrep returns nil if the project has no prep command.
func describePrep(preps []policy.SourcedPrep, now, before prep.Files) *prepJSON {
	j := &prepJSON{Files: append([]string{}, slices.Sorted(maps.Keys(now))...), Changed: []string{}}
	for _, p := range preps {
		if p.OfProject {
			j.Commands = append(j.Commands, p.Run)
		}
	}
	if j.Commands == nil {
		return nil
	}
	if len(before) > 0 {
		j.Changed = append(j.Changed, now.Differences(before)...)
	}
	return j
}

// showPrep comes last of all, next to the question.
func (a *app) showPrep(j *prepJSON) {
	if j == nil {
		return
	}
	fmt.Fprintln(a.stdout)
	for _, path := range j.Files {
		fmt.Fprintln(a.stdout, "prep depends on", text.Shell(path))
	}
	for _, argv := range j.Commands {
		fmt.Fprintln(a.stdout, "prep runs", text.Shell(argv...))
	}
	if len(j.Changed) > 0 {
		fmt.Fprintf(a.stdout, "Changed since you last trusted it: %s.\n", text.Escape(prep.Summary(j.Changed)))
	}
	fmt.Fprintf(a.stdout, "WARNING: %s will run ON THE HOST, UNCONTAINED, with all your access, each time a box comes up.\n"+
		"Trust covers the content of %s. If prep runs or obeys any other file of the project,\n"+
		"whoever can change that file can run code as you.\n", text.Count(len(j.Commands), "prep command"), text.Count(len(j.Files), "file"))
}
