package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

const maxFile = 32 << 20 // Claude Code's state file grows to many megabytes

// errProjectLink marks a link that the repository, or an agent, has chosen.
var errProjectLink = errors.New("it leads through a link in the project")

// userHome reads the user's real files.
type userHome struct {
	dir, project string
	moved        map[string]string
	getenv       func(string) string
	hidden       []string
}

// path returns where the user keeps what is usually at name.
func (h userHome) path(name string) string {
	// In reverse order, a longer path comes before its own prefix.
	for _, usual := range slices.Backward(slices.Sorted(maps.Keys(h.moved))) {
		variable, below, _ := strings.Cut(strings.TrimPrefix(h.moved[usual], "$"), "/")
		if dir := h.getenv(variable); within(name, usual) && filepath.IsAbs(dir) {
			return filepath.Join(dir, below, name[len(usual):])
		}
	}
	return filepath.Join(h.dir, name)
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func (h userHome) inProject(path string) bool { return h.project != "" && within(path, h.project) }

// resolve follows the user's links, as dotfile managers make them, and stops
// at one in the project: that could lead to any of the user's files.
func (h userHome) resolve(path string) (string, error) { return fsx.Resolve(path, h.readlink) }

func (h userHome) readlink(path string) (string, error) {
	target, err := os.Readlink(path)
	switch {
	case errors.Is(err, syscall.EINVAL):
		return "", nil
	case err == nil && h.inProject(path):
		return "", errProjectLink
	}
	return target, err
}

// hides reports whether the way to a file passes through a hidden path.
func (h userHome) hides(path string) (hidden bool) {
	if len(h.hidden) == 0 {
		return false
	}
	_, _ = fsx.Resolve(path, func(step string) (string, error) { // what does not resolve is not read either
		hidden = hidden || slices.Contains(h.hidden, step)
		return h.readlink(step)
	})
	return hidden
}

// read returns a file's content, or nil if there is no such file, and whether
// it is one of the project's.
func (h userHome) read(path string) (data []byte, inProject bool, err error) {
	target, err := h.resolve(path)
	if err == nil {
		data, err = readRegular(target)
	}
	if absent(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, unreadable(path, err)
	}
	return data, h.inProject(target), nil
}

const withoutProfile = "or run without the harness's settings and login: --harness none"

func unreadable(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fault.New("cannot read %s: %w", path, err).Hint("mend or move it, " + withoutProfile)
}

// document is read for JSON and TOML.
func (h userHome) document(path string) (doc document, inProject bool, err error) {
	data, inProject, err := h.read(path)
	if err != nil {
		return nil, false, err
	}
	if doc, err = parse(path, data); err != nil {
		// It may name another base URL, so going on could misdirect a key.
		return nil, false, fault.New("%s: %w", path, err).Hint("mend the file, " + withoutProfile)
	}
	return doc, inProject, nil
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func readRegular(path string) ([]byte, error) { return fsx.ReadRegular(path, fsx.NoFollow, maxFile) }

// projectDecides refuses a setting that steers a key, from a file that an
// agent's work may have changed.
func projectDecides(path, setting string) error {
	return fault.New("%s is a file of this project, so it cannot decide where a key goes (%s)", path, setting).
		Hint("keep that setting outside the project, or use --harness none with --secret")
}

// hideLogins finds the real keys that the box would see as part of the project,
// as in a dotfiles repository or with CODEX_HOME=$PWD/.codex.
func (r *preparation) hideLogins() {
	var logins, others []string
	for _, name := range r.stale {
		logins = append(logins, r.home.path(name))
	}
	for _, name := range r.profile.EnvFiles {
		others = append(others, r.home.path(name))
	}
	for _, f := range r.settings {
		others = slices.AppendSeq(others, maps.Keys(f.fromProject))
	}
	keys := slices.Collect(maps.Keys(r.values))
	for _, path := range slices.Concat(logins, others) {
		target, err := r.home.resolve(path)
		if err != nil || !r.home.inProject(target) || slices.Contains(r.Hide, target) {
			continue
		}
		data, _ := readRegular(target)
		if slices.Contains(logins, path) || slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(data, []byte(key)) }) {
			r.Hide = append(r.Hide, target)
			r.note("%s is in the project and holds a login, so it is hidden from the box", target)
		}
	}
}

// readEnvFiles takes each variable from the first file that sets it.
func (r *preparation) readEnvFiles() error {
	for _, name := range slices.Backward(r.profile.EnvFiles) {
		path := r.home.path(name)
		data, inProject, err := r.home.read(path)
		if errors.Is(err, fsx.ErrIrregular) {
			continue // ~/.env is often a Python environment
		}
		if err != nil {
			return err
		}
		variables := parseEnv(data)
		for _, k := range r.profile.Keys {
			if inProject && variables[k.URLVariable] != "" {
				return projectDecides(path, k.URLVariable)
			}
		}
		maps.Copy(r.under, variables)
	}
	return nil
}

// parseEnv reads the one-line forms of a .env file.
func parseEnv(data []byte) map[string]string {
	variables := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(data), bom)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || name[0] == '#' || value == "" {
			continue
		}
		if quote := value[:1]; strings.ContainsAny(quote, "\"'`") {
			value, _, _ = strings.Cut(value[1:], quote)
		} else {
			value, _, _ = strings.Cut(value, "#")
		}
		variables[name] = strings.TrimSpace(value)
	}
	return variables
}
