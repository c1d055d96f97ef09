package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"cordon/internal/devshell"
	"cordon/internal/prep"
	"cordon/internal/text"
)

// nixFlags choose a dev shell. What they leave out stays as it was trusted.
type nixFlags struct {
	on     bool
	name   string
	inputs []string
}

type trustNixJSON struct {
	Shell   string   `json:"shell,omitempty"`
	Trusted bool     `json:"trusted"`
	Inputs  []string `json:"inputs"`
	Files   []string `json:"files"`
	Changed []string `json:"changed"`
}

func (a *app) trustNix(f nixFlags, yes bool) error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	store := project.DevShell()
	before, err := store.Trusted()
	if err != nil {
		return err
	}
	if before != nil {
		if f.name = cmp.Or(f.name, before.Name); len(f.inputs) == 0 {
			f.inputs = before.Inputs
		}
	}
	now, err := devshell.Describe(project.Root, cmp.Or(f.name, "default"), f.inputs)
	if err != nil {
		return err
	}
	j := trustNixJSON{now.Name, now.Equal(before), append([]string{}, now.Inputs...), slices.Sorted(maps.Keys(now.Files)), []string{}}
	if before != nil {
		j.Changed = append(j.Changed, now.Files.Differences(before.Files)...)
	}
	if !a.json {
		a.showNix(j)
	}
	if _, err := exec.LookPath("nix"); err != nil {
		a.note("warning: nix is not on PATH, and once the shell is trusted no box of this project comes up until nix has built it")
	}
	flags := []string{"--nix"}
	if now.Name != "default" {
		flags = append(flags, "--shell", now.Name)
	}
	for _, pattern := range now.Inputs {
		flags = append(flags, "--input", pattern)
	}
	return a.settleTrust("the Nix dev shell", text.Shell(flags...)+" ", yes, &j.Trusted, &j, func() error { return store.Grant(now) })
}

func (a *app) showNix(j trustNixJSON) {
	for _, path := range j.Files {
		fmt.Fprintln(a.stdout, "the shell is made from", text.Escape(text.Shell(path)))
	}
	if len(j.Changed) > 0 {
		fmt.Fprintf(a.stdout, "Changed since you last trusted it: %s.\n", text.Escape(prep.Summary(j.Changed)))
	}
	fmt.Fprintf(a.stdout, "WARNING: nix will evaluate and build the dev shell %s ON THE HOST, outside any box, and may download what it names.\n"+
		"It then comes first on PATH in every box of this project. Trust covers the content of %s.\n", j.Shell, text.Count(len(j.Files), "file"))
}

func (a *app) revokeNix() error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	switch was, err := project.DevShell().Revoke(); {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(trustNixJSON{Inputs: []string{}, Files: []string{}, Changed: []string{}})
	case was:
		a.note(nixRevoked)
	default:
		a.note("no Nix dev shell was trusted")
	}
	return nil
}

const nixRevoked = "the Nix dev shell is no longer trusted; boxes that are live keep it"
