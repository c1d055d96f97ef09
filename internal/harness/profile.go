// Package harness knows the agent CLIs: what each must reach, where it keeps
// its settings and its login, and which switches it needs in a box.
//
// A profile is data. The built-in ones are the TOML files in profiles/, in the
// schema of a [harness.NAME] table. Only the choice among a CLI's kinds of
// login is code, in one file per CLI.
//
// Everything flows one way, from the user's home into the box's. The one write
// to the user's own files is a login that has been refreshed.
package harness

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/secret"
)

//go:embed profiles/*.toml
var builtIn embed.FS

// Profile describes one CLI. Paths start from the home directory.
type Profile struct {
	Name string `toml:"-"`
	// Commands are the names that it goes by, besides Name.
	Commands []string `toml:"commands"`
	// Note is the line that says what is switched off.
	Note  string   `toml:"note"`
	Allow []string `toml:"allow"`
	// Env sets NAME=VALUE, or passes NAME.
	Env []string `toml:"env"`
	// EnvFiles hold NAME=VALUE lines that stand in for unset variables.
	EnvFiles []string `toml:"env_files"`
	// Read is shown read-only, and Copy is copied, where they exist.
	Read []string `toml:"read"`
	Copy []string `toml:"copy"`
	// Moved maps a usual path to "$VARIABLE/rest", where the user keeps it if
	// that variable is set. The box always has it in the usual place.
	Moved map[string]string `toml:"moved"`

	// Args are always added, and Yolo with --yolo. Both go after the command,
	// or after one of Subcommands. A run of one of Utilities gets neither.
	Args        []string `toml:"args"`
	Yolo        []string `toml:"yolo"`
	Subcommands []string `toml:"subcommands"`
	Utilities   []string `toml:"utilities"`

	// Paths serves each of Keys that has none of its own.
	Paths []string       `toml:"paths"`
	Keys  map[string]Key `toml:"keys"`
	// Login is the next step for a user who has no key.
	Login    string              `toml:"login"`
	Settings map[string]Settings `toml:"settings"`
}

// Key says where a credential comes from and where it may go.
type Key struct {
	Variables []string `toml:"variables"` // the first that has a value
	// URL is the base URL, unless URLVariable or the CLI's settings name one.
	URL         string `toml:"url"`
	URLVariable string `toml:"url_variable"`
	// Paths are "METHODS /path" patterns below the base URL.
	Paths []string `toml:"paths"`

	custom bool // URL is the operator's, so the CLI has to be told
}

// Settings says what the box gets of a JSON or TOML file.
type Settings struct {
	// From lists the user's files, each laid over the one before. The default
	// is the file's own path.
	From []string `toml:"from"`
	// Keep lists the keys to copy, with dots between levels and * for any one
	// key. Arrays do not count as a level.
	Keep []string `toml:"keep"`
	// References lists keys that are copied only if their value does no more
	// than name a variable.
	References []string `toml:"references"`
	// Set is laid over what was kept. The key "{project}" is the project's path.
	Set map[string]any `toml:"set"`
	// State marks a file in which the CLI keeps state, so that the box's own
	// keys stay. Other files are replaced at each run.
	State bool `toml:"state"`
}

// Find returns the profile that a command's name selects.
func Find(command string, configured map[string]Profile) (*Profile, bool) {
	name := filepath.Base(command)
	for _, other := range slices.Sorted(maps.Keys(configured)) {
		if slices.Contains(configured[other].Commands, name) {
			return load(other, configured)
		}
	}
	return load(name, configured)
}

// Named returns the profile that --harness names.
func Named(name string, configured map[string]Profile) (*Profile, error) {
	if p, ok := load(name, configured); ok {
		return p, nil
	}
	return nil, fault.Usage("there is no harness %q", name).Hint("use one of %s, or none", strings.Join(Names(configured), ", "))
}

// Names lists the profiles, the built-in ones too.
func Names(configured map[string]Profile) []string {
	names := slices.Collect(maps.Keys(configured))
	files, _ := builtIn.ReadDir("profiles")
	for _, f := range files {
		names = append(names, strings.TrimSuffix(f.Name(), ".toml"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func load(name string, configured map[string]Profile) (*Profile, bool) {
	more, isConfigured := configured[name]
	data, err := builtIn.ReadFile("profiles/" + name + ".toml")
	if err != nil && !isConfigured {
		return nil, false
	}
	var p Profile
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&p); err != nil {
		panic(fmt.Sprintf("the built-in profile %s: %v", name, err))
	}
	p = p.Extend(more)
	p.Name = name
	return &p, true
}

// Extend lays more over p. Lists add up, but those that spell flags are
// replaced, as single values are.
func (p Profile) Extend(more Profile) Profile {
	p.Commands = slices.Concat(p.Commands, more.Commands)
	p.Allow = slices.Concat(p.Allow, more.Allow)
	p.Env = slices.Concat(p.Env, more.Env)
	p.EnvFiles = slices.Concat(p.EnvFiles, more.EnvFiles)
	p.Read = slices.Concat(p.Read, more.Read)
	p.Copy = slices.Concat(p.Copy, more.Copy)
	p.Subcommands = slices.Concat(p.Subcommands, more.Subcommands)
	p.Utilities = slices.Concat(p.Utilities, more.Utilities)
	p.Paths = slices.Concat(p.Paths, more.Paths)
	p.Note, p.Login = cmp.Or(more.Note, p.Note), cmp.Or(more.Login, p.Login)
	if more.Args != nil {
		p.Args = more.Args
	}
	if more.Yolo != nil {
		p.Yolo = more.Yolo
	}
	p.Moved = extendMap(p.Moved, more.Moved, func(_, b string) string { return b })
	p.Keys = extendMap(p.Keys, more.Keys, func(a, b Key) Key {
		if a.URL != "" && len(a.Paths) == 0 && len(b.Paths) > 0 {
			a.Paths = p.Paths // which it would lose by having its own
		}
		return Key{
			Variables: slices.Concat(b.Variables, a.Variables), Paths: slices.Concat(a.Paths, b.Paths),
			URL: cmp.Or(b.URL, a.URL), URLVariable: cmp.Or(b.URLVariable, a.URLVariable), custom: a.custom || b.URL != "",
		}
	})
	p.Settings = extendMap(p.Settings, more.Settings, func(a, b Settings) Settings {
		set := document{}
		set.merge(a.Set)
		set.merge(b.Set)
		return Settings{slices.Concat(a.From, b.From), slices.Concat(a.Keep, b.Keep), slices.Concat(a.References, b.References), set, a.State || b.State}
	})
	return p
}

func extendMap[V any](base, more map[string]V, extend func(a, b V) V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, base)
	for name, value := range more {
		all[name] = extend(all[name], value)
	}
	return all
}

// Check finds the mistakes in the operator's [harness.NAME] tables.
func Check(configured map[string]Profile) error {
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if name == "none" {
			return fault.Usage("[harness.none]: that name is kept for --harness none")
		}
		if err := configured[name].check(); err != nil {
			return fault.Usage("[harness.%s]: %w", name, err)
		}
	}
	return nil
}

func (p Profile) check() error {
	var errs []error
	for _, rule := range p.Allow {
		errs = append(errs, new(hostrule.List).Allow(rule))
	}
	for _, entry := range p.Env {
		name, _, _ := strings.Cut(entry, "=")
		errs = append(errs, secret.CheckName(name))
	}
	inHome, endpoints := slices.Concat(p.Copy, p.EnvFiles), slices.Clone(p.Paths)
	for path, s := range p.Settings {
		inHome = append(append(inHome, path), s.From...)
	}
	for usual, to := range p.Moved {
		inHome = append(inHome, usual)
		if !strings.HasPrefix(to, "$") {
			errs = append(errs, fmt.Errorf("%q does not start with a variable, as \"$XDG_CONFIG_HOME/tool\" does", to))
		}
	}
	for _, path := range inHome {
		if !fs.ValidPath(path) || path == "." || path[0] == '~' {
			errs = append(errs, fmt.Errorf("%q is not a path from the home directory, such as \".tool/rules\"", path))
		}
	}
	for _, k := range p.Keys {
		endpoints = append(endpoints, k.Paths...)
		for _, name := range k.Variables {
			errs = append(errs, secret.CheckName(name))
		}
		if k.URL != "" {
			_, err := parseBase(k.URL, "url")
			errs = append(errs, err)
		}
	}
	for _, spec := range endpoints {
		if _, err := hostrule.ParseEndpoint(spec); err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", spec, err))
		}
	}
	return errors.Join(errs...)
}
