package agent

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/provider"
	"cordon/internal/secret"
	"cordon/internal/sys/unix"
)

// shortestReal is the length below which a key is taken for the word that a local
// server wants in its place, such as "ollama", which may be part of anything.
const shortestReal = 12

// isKey reports whether a value is the key, or holds it.
func (m *model) isKey(value string) bool {
	key := m.Key()
	return key != "" && value == key || len(key) >= shortestReal && strings.Contains(value, key)
}

// keyIn reports whether any string of a call's arguments holds a real key.
func (m *model) keyIn(arguments string) bool {
	d := json.NewDecoder(strings.NewReader(arguments))
	d.UseNumber() // so that only what no tool would take ends the search
	for {
		token, err := d.Token()
		if err != nil {
			return false
		}
		if s, ok := token.(string); ok && len(s) >= shortestReal && m.isKey(s) {
			return true
		}
	}
}

// refuseKeyIn refuses a policy that would hand the box the provider's key.
func (m *model) refuseKeyIn(b *box.Box) error {
	refuse := func(how, name string) error {
		return fault.Usage("%s %s would put the provider's key in the box", how, name).
			Hint("leave it out: the agent uses the key from outside. For a program in the box, use --secret %s@HOST", name)
	}
	for _, v := range b.Policy.Env {
		if value, _ := b.Policy.Passes(v.Name(), b.Host.Getenv); m.isKey(value) {
			return refuse("--env", v.Name())
		}
	}
	for _, e := range b.Policy.Exposed {
		// One that is not set here may be set for the keeper of a live box.
		if value, err := b.Secret(e.Name); err != nil && !errors.Is(err, secret.ErrNotSet) {
			return err
		} else if m.isKey(value) {
			return refuse("--expose", e.Name)
		}
	}
	return nil
}

// keysInReach are those in the providers' variables. One that is not in use is
// worth redacting all the same.
func keysInReach(b *box.Box) (keys []string) {
	for _, kind := range []provider.Kind{provider.Anthropic, provider.OpenAI} {
		if key := strings.TrimSpace(b.Host.Getenv(kind.KeyName())); len(key) >= shortestReal {
			keys = append(keys, key)
		}
	}
	return keys
}

// filesWithKey returns the project's dotenv files that hold the key:
// those within two directories of its top, and in the working directory.
func (m *model) filesWithKey(b *box.Box, dir policy.Subdir) (found []string) {
	if len(m.Key()) < shortestReal {
		return nil
	}
	root, err := os.OpenRoot(b.Root)
	if err != nil {
		return nil // and no box comes up
	}
	defer root.Close()
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		entries, _ := fs.ReadDir(root.FS(), dir) // what this cannot read, nor can the box
		for _, e := range entries {
			name := path.Join(dir, e.Name())
			switch {
			case e.IsDir() && depth > 0 && e.Name() != ".git" && e.Name() != "node_modules":
				search(name, depth-1)
			case e.Type().IsRegular() && (strings.HasPrefix(e.Name(), ".env") || path.Ext(name) == ".env") && m.isKey(head(root, name)):
				found = append(found, filepath.Join(b.Root, name))
			}
		}
	}
	search(".", 2)
	search(path.Clean(string(dir)), 0)
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// head returns the first MiB of a file, or as much as can be read.
func head(root *os.Root, name string) string {
	f, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
	return string(data)
}
