package harness

import (
	"maps"
	"slices"
	"strings"
)

// settingsFile is one file of the box's home, and what it is made from.
type settingsFile struct {
	Settings
	user document // all of the user's, credentials too
	// fromProject has the user's files that lie in the project.
	fromProject map[string]document
	// login is what this run's login adds. It goes in last, and unmasked.
	login document
	box   document
	// hidden is one of the user's files that the box may not see, and so gets none of box.
	hidden string
}

func (r *preparation) readSettings() error {
	for _, name := range slices.Sorted(maps.Keys(r.profile.Settings)) {
		if err := r.addSettings(name, r.profile.Settings[name]); err != nil {
			return err
		}
	}
	return nil
}

func (r *preparation) addSettings(name string, s Settings) error {
	f := r.file(name)
	f.Settings = s
	if len(s.From) == 0 {
		s.From = []string{name}
	}
	for _, source := range s.From {
		if err := f.read(r.home, r.home.path(source)); err != nil {
			return err
		}
	}
	return nil
}

// file returns a file that Seed will write.
func (r *preparation) file(name string) *settingsFile {
	if r.settings[name] == nil {
		r.settings[name] = &settingsFile{user: document{}, login: document{}, fromProject: map[string]document{}}
	}
	return r.settings[name]
}

func (f *settingsFile) read(home userHome, path string) error {
	doc, inProject, err := home.document(path)
	if inProject {
		f.fromProject[path] = doc
	}
	if len(doc) > 0 && home.hides(path) {
		f.hidden = path
	}
	f.user.merge(doc)
	return err
}

// steers declares the settings that decide where a key goes.
func (f *settingsFile) steers(settings ...string) error {
	for path, doc := range f.fromProject {
		for _, setting := range settings {
			if doc.get(strings.Split(setting, ".")...) != nil {
				return projectDecides(path, setting)
			}
		}
	}
	return nil
}

// finishSettings makes the box's version of each file, once the keys are known.
func (r *preparation) finishSettings() {
	for _, name := range slices.Sorted(maps.Keys(r.settings)) {
		f := r.settings[name]
		var patterns []pattern
		for i, p := range slices.Concat(f.Keep, f.References) {
			patterns = append(patterns, pattern{keys: strings.Split(p, "."), reference: i >= len(f.Keep)})
		}
		kept, _ := keep(map[string]any(f.user), patterns)
		m := newMasker(r.values)
		f.box, _ = m.value(kept).(map[string]any)
		if f.hidden != "" {
			r.note("%s is hidden, so the box's ~/%s has none of your settings", f.hidden, name)
		} else if m.masked > 0 {
			r.note("the box's ~/%s has %s in place of what looks like a credential", name, masked)
		}
		if f.box == nil {
			f.box = document{}
		}
		f.user, f.fromProject = nil, nil
	}
}

// over returns the file's content, given what the box has there now.
func (f *settingsFile) over(old document, project string) document {
	doc := document{}
	doc.merge(old)
	for key := range f.box {
		delete(doc, key)
	}
	if f.hidden == "" {
		doc.merge(f.box)
	}
	doc.merge(withProject(f.Set, project))
	doc.merge(f.login)
	return doc
}

func withProject(set document, project string) map[string]any {
	out := map[string]any{}
	for key, value := range set {
		if table := set.table(key); table != nil {
			value = withProject(table, project)
		}
		out[strings.ReplaceAll(key, "{project}", project)] = value
	}
	return out
}

// pattern is what is left to match of an entry of Keep or References.
type pattern struct {
	keys      []string
	reference bool
	named     bool // a * has just matched: the key is a name, such as a model's
}

// keep returns the parts of a value that the patterns name.
func keep(value any, patterns []pattern) (any, bool) {
	for _, p := range patterns {
		if s, _ := value.(string); len(p.keys) == 0 && (!p.reference || isReference(s)) {
			return value, true
		}
	}
	switch value := value.(type) {
	case []any:
		var items []any
		for _, item := range value {
			if kept, ok := keep(item, patterns); ok {
				items = append(items, kept)
			}
		}
		return items, len(items) > 0
	case map[string]any:
		table := map[string]any{}
		for key, item := range value {
			if below := descend(patterns, key); len(below) > 0 {
				if kept, ok := keep(item, below); ok {
					table[key] = kept
				}
			}
		}
		return table, len(table) > 0 || slices.ContainsFunc(patterns, func(p pattern) bool { return p.named && !p.reference })
	}
	return nil, false
}

func descend(patterns []pattern, key string) (below []pattern) {
	for _, p := range patterns {
		if len(p.keys) > 0 && (p.keys[0] == "*" || p.keys[0] == key) {
			below = append(below, pattern{p.keys[1:], p.reference, p.keys[0] == "*"})
		}
	}
	return below
}

// isReference reports whether s is $NAME, ${NAME} or {env:NAME}, alone or as a
// bearer token. Such a value works in a box that has --secret NAME.
func isReference(s string) bool {
	s = strings.TrimPrefix(s, "Bearer ")
	for _, form := range [][2]string{{"${", "}"}, {"{env:", "}"}, {"$", ""}} {
		if name, ok := strings.CutPrefix(s, form[0]); ok && strings.HasSuffix(name, form[1]) {
			name = strings.TrimSuffix(name, form[1])
			return name != "" && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
		}
	}
	return false
}
