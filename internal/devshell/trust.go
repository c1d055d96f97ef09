// Package devshell makes a project's Nix dev shell the toolchain of its boxes.
//
// To evaluate a flake is to run the repository's code. So that is done only for
// content that the operator has trusted, and on a copy that holds nothing else.
// Nix's pure evaluation then cannot depend on any other file of the project, and
// the result holds for as long as the trust does.
//
// A project's folder holds:
//
//	trust.json   {"version": 1, "name": SHELL, "inputs": [PATTERN], "files": {PATH: SUM}}
//	shell.json   {"version": 1, "key": SUM, "path": [DIR], "env": {NAME: VALUE}}
//	profile*     Nix's links to the shell, which keep it from being collected
//	source/      the copy, while Nix runs
//
// Paths in trust.json are escaped as a URL's is, since they may not be UTF-8.
package devshell

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/inputs"
	"cordon/internal/prep"
	"cordon/internal/text"
	"cordon/internal/trust"
)

const version = 1

// Flake is the file that a project needs in order to have a shell.
const Flake = "flake.nix"

// usualInputs are those of every shell.
func usualInputs() []string {
	return []string{"*.nix", "flake.lock", "nix", "rust-toolchain", "rust-toolchain.toml"}
}

// Trust names a shell, and the exact content that it is made from.
type Trust struct {
	Name string // in the flake's devShells
	// Inputs are the patterns that the operator has added to the usual ones.
	Inputs []string
	Files  prep.Files
}

// Describe returns what trusting a shell of the project would accept now.
func Describe(project, name string, more []string) (*Trust, error) {
	if name == "" || len(name) > 63 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		return nil, fault.Usage("%q is not the name of a dev shell", name).Hint("a name has up to 63 letters, digits, - and _")
	}
	for _, pattern := range more {
		if err := inputs.Check(pattern); err != nil {
			return nil, fault.Usage("--input %s: %w", text.Shell(pattern), err)
		}
	}
	t := &Trust{Name: name, Inputs: more}
	var err error
	if t.Files, err = t.find(project); err == nil && t.Files[Flake] == "" {
		err = fault.New("there is no %s in %s", Flake, project).Hint("a dev shell has to be one of a flake's devShells; shell.nix alone will not do")
	}
	return t, err
}

// find identifies what the patterns name in a tree.
func (t *Trust) find(root string) (prep.Files, error) {
	top, err := fsx.Open(root)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	found, err := inputs.Find(top, append(usualInputs(), t.Inputs...))
	files := prep.Files{}
	for _, f := range found {
		if files[f.Path] = f.Sum; f.Link {
			return nil, fault.New("%s is a link, and trust cannot cover what it leads to", text.Shell(f.Path)).
				Hint("put the file there, or leave it out: cordon trust --nix --input %s", text.Shell("!"+inputs.Literal(f.Path)))
		}
	}
	return files, err
}

// Check fails unless a tree has exactly the trusted content.
func (t *Trust) Check(root string) error {
	now, err := t.find(root)
	if err != nil {
		return err
	}
	if changed := now.Differences(t.Files); len(changed) > 0 {
		return fault.New("the project's Nix dev shell has changed since it was trusted: %s", prep.Summary(changed)).
			Hint("read the change, then accept it with `cordon trust --nix`; or do without the shell: cordon trust --nix --revoke")
	}
	return nil
}

// Equal reports whether both accept the same. other may be nil.
func (t *Trust) Equal(other *Trust) bool {
	return other != nil && t.Name == other.Name && slices.Equal(t.Inputs, other.Inputs) && len(t.Files.Differences(other.Files)) == 0
}

// Store is a project's folder.
type Store string

type record struct {
	Version int               `json:"version"`
	Name    string            `json:"name"`
	Inputs  []string          `json:"inputs,omitempty"`
	Files   map[string]string `json:"files"`
}

func (s Store) file(name string) string { return filepath.Join(string(s), name) }

// Trusted returns what the operator has accepted, or nil.
func (s Store) Trusted() (*Trust, error) {
	const again = "start again with `cordon trust --nix --revoke`"
	data, err := os.ReadFile(s.file("trust.json"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot tell whether the project's Nix dev shell is trusted: %w", err)
	}
	var r record
	switch err := json.Unmarshal(data, &r); {
	case r.Version > version:
		return nil, fault.New("the project's Nix dev shell was trusted by a newer cordon (format %d; this one reads %d)", r.Version, version).Hint("upgrade cordon, or " + again)
	case err != nil || r.Version < 1:
		return nil, fault.New("%s is damaged", s.file("trust.json")).Hint(again)
	}
	return &Trust{r.Name, r.Inputs, trust.UnescapePaths(r.Files)}, nil
}

// Grant trusts a shell, in place of any other.
func (s Store) Grant(t *Trust) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	return s.write("trust.json", record{version, t.Name, t.Inputs, trust.EscapePaths(t.Files)})
}

func (s Store) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return fsx.Replace(s.file(name), append(data, '\n'), 0o600)
}

// Revoke forgets the shell, so that Nix may collect it, and reports whether there was one.
func (s Store) Revoke() (bool, error) {
	_, err := os.Lstat(s.file("trust.json"))
	return err == nil, fsx.RemoveAll(string(s))
}
