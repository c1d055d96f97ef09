package cli

import (
	"bufio"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/prep"
	"cordon/internal/text"
	"cordon/internal/trust"
)

type trustJSON struct {
	File         string            `json:"file"`
	Digest       string            `json:"digest,omitempty"`
	Trusted      bool              `json:"trusted"`
	Widens       []lineJSON        `json:"widens"`
	Tightens     []lineJSON        `json:"tightens"`
	Prep         *prepJSON         `json:"prep,omitempty"`
	Devcontainer *devcontainerJSON `json:"devcontainer,omitempty"`
}

func (a *app) trustCommand() *cobra.Command {
	var yes, revoke, devcontainer bool
	var nix nixFlags
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Show what the project's cordon.toml widens, and accept it",
		Long: `Show what the project's cordon.toml widens, and ask whether to accept exactly that
content. Until then only what tightens is in force. Any change to the file needs
trust again.

With --nix, do the same for the dev shell of the project's flake.nix, which then
is the toolchain of its boxes. A project with a flake and no cordon.toml needs no flag.

A devcontainer.json that names an image is shown and accepted too, for the container
backend. With --devcontainer, only that is.

With no terminal to ask on, or with --json, nothing is accepted without --yes,
and the exit status is 3.`,
		Example: "  cordon trust\n  cordon trust --yes\n  cordon trust --nix\n  cordon trust --revoke",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			switch nix.on = nix.on || nix.name != "" || len(nix.inputs) > 0; {
			case nix.on && revoke:
				return a.revokeNix()
			case nix.on:
				return a.trustNix(nix, yes)
			case devcontainer && revoke:
				project, err := thisProject()
				if err == nil {
					_, err = a.revokeDevcontainer(project)
				}
				if err != nil {
					return err
				}
				return a.printDone(devcontainerJSON{})
			case devcontainer:
				return a.trustDevcontainer(yes)
			case revoke:
				return a.revokeTrust()
			}
			return a.trust(yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept without asking")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "hold back again what the file widens")
	cmd.Flags().BoolVar(&nix.on, "nix", false, "trust the project's Nix dev shell")
	cmd.Flags().StringVar(&nix.name, "shell", "", "with --nix: the `NAME` of the shell, if it is not default")
	cmd.Flags().StringArrayVar(&nix.inputs, "input", nil, "with --nix: more files that the flake reads, as a `PATTERN`")
	cmd.Flags().BoolVar(&devcontainer, "devcontainer", false, "trust the image in the project's devcontainer.json")
	cmd.MarkFlagsMutuallyExclusive("yes", "revoke")
	cmd.MarkFlagsMutuallyExclusive("nix", "devcontainer")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) trust(yes bool) error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	// The file is read once, so that what is recorded is what was shown.
	file, digest, err := policy.LoadProject(project.Root)
	if err != nil {
		return toMend(err)
	}
	if digest == "" && project.HasFlake() {
		return a.trustNix(nixFlags{}, yes)
	}
	// One that cannot be used is no obstacle to trusting the rest.
	image, _ := describeDevcontainer(project)
	if digest == "" && image != nil {
		return a.trustDevcontainer(yes)
	}
	if digest == "" {
		return fault.New("there is no %s in %s", policy.ProjectFile, project.Root).Hint("`cordon init` writes one")
	}
	file.Role = policy.Trusted
	p, err := a.merge(project, file)
	if err != nil {
		return err
	}
	store := trust.Of(project.Host.State, project.Root)
	before, err := store.Digest()
	if err != nil {
		return err
	}
	boundBefore, err := store.Files()
	if err != nil {
		return err
	}
	bound, err := prep.Bind(project.Root, p.Preps())
	if err != nil {
		return err
	}
	j := trustJSON{file.Name, digest, before == digest && maps.Equal(bound, boundBefore), []lineJSON{}, []lineJSON{}, describePrep(p.Preps(), bound, boundBefore), image}
	// The verdict is about the project's file, so an image alone makes nobody wait.
	imageWaits := j.Trusted && image != nil && !image.Trusted
	if imageWaits && yes {
		j.Trusted = false
	}
	for _, l := range p.Explain() {
		if l.Widens {
			j.Widens = append(j.Widens, asLineJSON(l))
		} else if l.OfProject {
			j.Tightens = append(j.Tightens, asLineJSON(l))
		}
	}
	if !a.json {
		if err := a.showTrust(j); err != nil {
			return err
		}
	}
	a.showDevcontainer(image)
	if imageWaits && !yes {
		a.note("devcontainer.json is not trusted; to use its image with the container backend: cordon trust --devcontainer")
	}
	if shell, _ := project.DevShell().Trusted(); shell == nil && project.HasFlake() {
		a.note("the project has a flake, which this does not cover; to use its dev shell in boxes: cordon trust --nix")
	}
	if !j.Trusted && len(j.Widens) == 0 && image == nil && a.mayAsk(yes) {
		a.notef("all of %s is in force already, so it needs no trust", policy.ProjectFile)
		return nil
	}
	return a.settleTrust(policy.ProjectFile, "", yes, &j.Trusted, &j, func() error {
		if err := store.GrantWith(digest, bound, time.Now()); err != nil || image == nil {
			return err
		}
		return image.grant()
	})
}

func (a *app) mayAsk(yes bool) bool { return !yes && !a.json && isTerminal(a.stdin) }

// settleTrust asks about what has been shown, and reports the outcome. trusted
// points into report.
func (a *app) settleTrust(what, flag string, yes bool, trusted *bool, report any, grant func() error) error {
	if err := a.stdout.err(); err != nil { // what was not shown is not accepted
		return err
	}
	asked := !*trusted && a.mayAsk(yes)
	if !*trusted && (yes || asked && a.agrees("Trust exactly this content?")) {
		if err := grant(); err != nil {
			return err
		}
		*trusted = true
	}
	if a.json {
		if err := a.printJSON(report); err != nil {
			return err
		}
	}
	switch {
	case *trusted:
		a.notef("%s is trusted until its content changes", what)
		return nil
	case asked:
		a.notef("%s is not trusted", what)
		return exitStatus(statusNo)
	}
	a.notef("nothing was recorded, and %s is still not trusted; to accept what is shown, type: cordon trust %s--yes", what, flag)
	return exitStatus(statusWaiting)
}

// showTrust puts what widens last, so that no long list can scroll it away.
func (a *app) showTrust(j trustJSON) error {
	fmt.Fprintf(a.stdout, "%s (%s)\n", text.Escape(j.File), j.Digest)
	var rows [][]string
	add := func(effect string, lines []lineJSON) {
		for _, l := range lines {
			if l.State == policy.Capped {
				l.Value += " (capped)"
			}
			effect := effect
			if (l.Key == "tasks" || l.Key == "checks") && effect == "tightens" {
				effect = "if named"
			}
			rows = append(rows, []string{effect, "line " + strings.TrimPrefix(l.Source, j.File+":"), l.Key, l.Value})
		}
	}
	add("tightens", j.Tightens)
	add("widens", j.Widens)
	if err := a.printTable(rows); err != nil {
		return err
	}
	var keys []string
	for _, l := range j.Widens {
		if len(keys) == 0 || keys[len(keys)-1] != l.Key {
			keys = append(keys, l.Key)
		}
	}
	if len(keys) == 0 {
		keys = []string{"nothing"}
	}
	_, err := fmt.Fprintf(a.stdout, "It widens %s.\n", strings.Join(keys, ", "))
	a.showPrep(j.Prep)
	return err
}

func (a *app) agrees(question string) bool {
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	line, _ := bufio.NewReader(a.stdin).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}

// revokeTrust reads no configuration, so it works whatever state that is in.
func (a *app) revokeTrust() error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	if was, err := project.DevShell().Revoke(); err != nil {
		return err
	} else if was {
		a.note(nixRevoked)
	}
	if _, err := a.revokeDevcontainer(project); err != nil {
		return err
	}
	was, err := trust.Of(project.Host.State, project.Root).Revoke()
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(trustJSON{File: filepath.Join(project.Root, policy.ProjectFile), Widens: []lineJSON{}, Tightens: []lineJSON{}})
	case was:
		a.notef("%s is no longer trusted; runs that are live keep what they have", policy.ProjectFile)
	default:
		a.notef("%s was not trusted", policy.ProjectFile)
	}
	return nil
}
