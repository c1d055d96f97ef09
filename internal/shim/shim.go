// Package shim writes scripts that stand in for programs, and have `cordon
// contain` run them in a box. They are for a harness that has no hooks.
//
// They lie apart from cordon's state: if they went with it, PATH would lead to
// the real programs again.
//
//	$XDG_DATA_HOME/cordon/shims/PROGRAM              for PATH
//	$XDG_DATA_HOME/cordon/shims/cordon-shell/SHELL   for SHELL
package shim

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// shellDir keeps a shell under its own name, which harnesses go by, and off PATH.
// It also marks the directory above as one of shims.
const shellDir = "cordon-shell"

// Dir is a directory of shims. It need not exist.
type Dir string

// Of returns the user's.
func Of(home string, getenv func(string) string) Dir {
	data := getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		data = filepath.Join(home, ".local/share")
	}
	return Dir(filepath.Join(data, "cordon/shims"))
}

// List returns the programs' shims by name, and then the shells'.
func (d Dir) List() (shims []Shim, err error) {
	for _, dir := range []string{string(d), string(d) + "/" + shellDir} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, e := range entries {
			if s, ok := read(dir + "/" + e.Name()); ok && e.Type().IsRegular() {
				s.Program, s.IsShell = e.Name(), dir != string(d)
				shims = append(shims, s)
			}
		}
	}
	return shims, nil
}

// Install adds shims for programs and a shell, and points those that are there at
// the same target. It writes nothing unless it can be expected to write all.
func (d Dir) Install(to Target, shell string, programs []string) error {
	if strings.Contains(string(d), ":") {
		return fault.Usage("%s cannot be on PATH, since it has a colon in it", d).Hint("set XDG_DATA_HOME to another place")
	}
	shims, err := d.List()
	if err != nil {
		return err
	}
	for i, name := range append([]string{shell}, programs...) {
		if err := checkName(name); err != nil {
			return err
		}
		s := Shim{Program: name, Path: filepath.Join(string(d), name)}
		if i == 0 {
			s.Path = filepath.Join(string(d), shellDir, name)
		}
		if slices.ContainsFunc(shims, func(old Shim) bool { return old.Path == s.Path }) {
			continue
		}
		if _, err := os.Lstat(s.Path); err == nil {
			return fault.New("%s is there already, and is not a shim", s.Path).Hint("move it away")
		}
		shims = append(shims, s)
	}
	if i := slices.IndexFunc(shims, func(s Shim) bool { return s.Version > version }); i >= 0 {
		return fault.New("%s was written by a newer cordon", shims[i].Path).Hint("upgrade cordon, or run `cordon shim uninstall` first")
	}
	if err := os.MkdirAll(filepath.Join(string(d), shellDir), 0o755); err != nil {
		return err
	}
	for _, s := range shims {
		s.Version, s.Target = version, to
		if err := fsx.Replace(s.Path, s.script(), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func checkName(name string) error {
	const longest = 200 // which leaves room for the name of a draft
	odd := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	switch {
	case name == "cordon" || name == shellDir:
		return fault.Usage("%s cannot have a shim", name)
	case name == "" || len(name) > longest || name[0] == '.' || name[0] == '-' || !utf8.ValidString(name) || strings.ContainsFunc(name, odd):
		return fault.Usage("%q is not the name of a program", name).Hint("give it as it is typed, with no directory: `cordon shim install npm make`")
	}
	return nil
}

// Uninstall removes the shims of the named programs, or with no names all shims,
// and returns them. It leaves whatever else is there.
func (d Dir) Uninstall(programs []string) ([]Shim, error) {
	shims, err := d.List()
	if err != nil {
		return nil, err
	}
	if len(programs) > 0 {
		shims = slices.DeleteFunc(shims, func(s Shim) bool { return s.IsShell || !slices.Contains(programs, s.Program) })
	}
	for _, name := range programs {
		if !slices.ContainsFunc(shims, func(s Shim) bool { return s.Program == name }) {
			return nil, fault.New("there is no shim for %q, so none was removed", name).Hint("`cordon shim list` shows them")
		}
	}
	for _, s := range shims {
		if err := os.Remove(s.Path); err != nil {
			return nil, err
		}
	}
	if len(programs) == 0 { // these fail if something else is there
		_ = os.Remove(filepath.Join(string(d), shellDir))
		_ = os.Remove(string(d))
	}
	return shims, nil
}
