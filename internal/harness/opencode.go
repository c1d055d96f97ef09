package harness

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const (
	opencodeConfig = ".config/opencode/opencode.json"
	opencodeLogins = ".local/share/opencode/auth.json"
)

// opencode binds a key for each provider that has one, since a session can
// switch among them. The profile's keys are named as opencode names providers.
func (r *preparation) opencode() error {
	f := r.file(opencodeConfig)
	dir := r.getenv("OPENCODE_CONFIG_DIR")
	for _, path := range []string{r.getenv("OPENCODE_CONFIG"), filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")} {
		if !filepath.IsAbs(path) {
			continue
		}
		if err := f.read(r.home, path); err != nil {
			return err
		}
	}
	inline, err := parse("", []byte(r.getenv("OPENCODE_CONFIG_CONTENT")))
	if err != nil {
		return fmt.Errorf("OPENCODE_CONFIG_CONTENT: %w", err)
	}
	f.user.merge(inline)
	if err := f.steers("provider"); err != nil {
		return err
	}
	r.stale = []string{opencodeLogins}
	logins, _, err := r.home.document(r.home.path(opencodeLogins))
	if err != nil {
		return err
	}
	ids := slices.Concat(slices.Collect(maps.Keys(r.profile.Keys)), f.user.table("provider").names(), logins.names())
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		k, enabled := r.key(id), f.user.texts("enabled_providers")
		if slices.Contains(f.user.texts("disabled_providers"), id) || enabled != nil && !slices.Contains(enabled, id) {
			continue
		}
		if err := r.opencodeProvider(f, id, k, logins.table(id)); err != nil {
			return err
		}
	}
	return nil
}

func (r *preparation) opencodeProvider(f *settingsFile, id string, k Key, login document) error {
	provider := f.user.table("provider", id)
	key, err := r.opencodeKey(id, provider, k, login)
	if err != nil {
		return err
	}
	configured, err := r.opencodeValue(cmp.Or(provider.text("options", "baseURL"), provider.text("api")), "")
	if err != nil {
		return err
	}
	// Its own provider has models that need no key.
	model := f.user.text("model")
	for _, flag := range flagValues(r.Argv, "-m", "--model") {
		model = flag.String()
	}
	free := id == "opencode" && strings.HasPrefix(model, "opencode/")
	switch {
	case !key.found() && login.text("type") != "":
		r.note("%s is left out: only API keys are kept outside the box, and its login is of another kind", id)
		return nil
	case !key.found() && !configured.found() && !free:
		return nil
	case !configured.found() && k.URL == "":
		r.note("%s is left out: give its base URL as url in [harness.opencode.keys.%[1]s]", id)
		return nil
	}
	to, err := r.open(k, configured.value, "provider."+id+".options.baseURL")
	if err != nil {
		return err
	}
	set := func(value string, path ...string) {
		f.login.set(value, append([]string{"provider", id, "options"}, path...)...)
	}
	if to.custom {
		set(to.url, "baseURL")
	}
	if key.found() {
		set(r.bind(key, to), "apiKey")
	} else {
		r.keyless = true
	}
	for _, name := range provider.table("options", "headers").names() {
		value, err := r.opencodeValue(provider.text("options", "headers", name), "")
		if err != nil {
			return err
		}
		set(r.header(name, value.value, to), "headers", name)
	}
	return nil
}

// opencodeKey follows opencode's order: the configuration, a saved key, a variable.
func (r *preparation) opencodeKey(id string, provider document, k Key, login document) (credential, error) {
	name := secretName("opencode", id, "key")
	key, err := r.opencodeValue(provider.text("options", "apiKey"), name)
	switch {
	case key.found() || err != nil:
		return key, err
	case login.text("type") == "api":
		return credential{name: name, value: login.text("key")}, nil
	}
	return r.lookup(slices.Concat(provider.texts("env"), k.Variables)...)
}

// opencodeValue fills in each {env:NAME} and {file:PATH}.
func (r *preparation) opencodeValue(s, name string) (credential, error) {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(s, "{")
		inner, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return credential{name: name, value: out.String() + s}, nil
		}
		out.WriteString(before)
		switch kind, what, _ := strings.Cut(inner, ":"); kind {
		case "env":
			c, err := r.lookup(what)
			if err != nil || out.Len() == 0 && after == "" {
				return c, err
			}
			out.WriteString(c.value)
		case "file":
			if below, ok := strings.CutPrefix(what, "~/"); ok {
				what = filepath.Join(r.host.Home, below)
			} else if !filepath.IsAbs(what) {
				what = filepath.Join(filepath.Dir(r.home.path(opencodeConfig)), what)
			}
			data, inProject, err := r.home.read(what)
			if err != nil {
				return credential{}, err
			}
			if inProject {
				return credential{}, projectDecides(what, "provider")
			}
			out.WriteString(strings.TrimSpace(strings.TrimPrefix(string(data), bom)))
		default:
			out.WriteString("{" + inner + "}")
		}
		s = after
	}
}
