package harness

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/secret"
)

// Host is the user's side of a run.
type Host struct {
	Home   string
	Getenv func(name string) string
	// Lookup is that of secret.Store.
	Lookup func(name string) (string, error)
	// HTTP returns the client that refreshes a login.
	HTTP func() *http.Client
	// Hidden has the real paths that the user keeps from the box. A login is still
	// read there, but no setting or file is passed on.
	Hidden []string
}

// Setup is what a profile adds to a run.
type Setup struct {
	Argv    []string
	Allow   []string // as for --allow
	Resolve []string // as for --resolve
	// Grants have their placeholders in Env, or in what Seed writes.
	Grants []secret.Grant
	Env    []string // NAME=VALUE
	Read   []string // absolute
	Hide   []string // absolute: the project's files that hold a login or a key
	Plain  []string // the hosts that are to get a key over plain HTTP
	Notes  []string
	// SeenAt may be set before Seed, if the box has the project at another path.
	SeenAt string

	home     userHome
	settings map[string]*settingsFile
	copies   []string
	stale    []string          // the login files, which an earlier run may have left in the box
	values   map[string]string // the placeholder of each real key
	login    *login
}

// Close waits for a refresh that is under way. The provider has by then spent
// the old refresh token, so leaving early would log the user out.
func (s *Setup) Close() {
	if s.login != nil {
		s.login.close()
	}
}

// preparation is a Setup in the making.
type preparation struct {
	*Setup
	profile *Profile
	host    Host
	env     map[string]string
	// over and under are variables from the user's files, which the CLI would
	// lay over and under those of the shell.
	over, under map[string]string
	// done holds the keys that a CLI's own code has dealt with.
	done map[string]bool
	// missing and next say why there is no login and what to do, where more is
	// known than the profile says.
	missing, next string
	keyless       bool // the provider needs no key
}

// Prepare works out a run of the CLI. It only reads.
func (p *Profile) Prepare(h Host, argv []string, project string, yolo bool) (*Setup, error) {
	r := &preparation{
		Setup: &Setup{
			Argv: slices.Clone(argv), Allow: slices.Clone(p.Allow), copies: p.Copy,
			home:     userHome{dir: h.Home, project: project, moved: p.Moved, getenv: h.Getenv, hidden: h.Hidden},
			settings: map[string]*settingsFile{}, values: map[string]string{},
		},
		profile: p, host: h, env: map[string]string{}, over: map[string]string{}, under: map[string]string{}, done: map[string]bool{},
	}
	for _, step := range []func() error{r.readEnvFiles, r.readSettings, r.logIn, r.bindOtherKeys} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	r.environment()
	if err := r.addFlags(yolo); err != nil {
		return nil, err
	}
	r.install()
	r.hideLogins()
	r.finishSettings()
	if len(r.Grants) == 0 && !r.keyless && len(p.Keys) > 0 {
		r.note("%s. %s", cmp.Or(r.missing, "no login was found"), cmp.Or(r.next, p.Login, r.nextStep()))
	}
	if p.Note != "" {
		r.Notes = slices.Insert(r.Notes, 0, p.Name+": "+p.Note)
	}
	if onlyAsks(argv) {
		r.Notes = nil
	}
	return r.Setup, nil
}

// logIn makes the choice among kinds of login that the CLI itself would make.
func (r *preparation) logIn() error {
	switch r.profile.Name {
	case "claude":
		return r.claude()
	case "codex":
		return r.codex()
	case "opencode":
		return r.opencode()
	}
	return nil
}

func (r *preparation) nextStep() string {
	for _, name := range slices.Sorted(maps.Keys(r.profile.Keys)) {
		if variables := r.profile.Keys[name].Variables; len(variables) > 0 {
			return "Store a key with `cordon secret set " + variables[0] + "`."
		}
	}
	return "Its profile names no variable that holds a key."
}

func (r *preparation) note(format string, args ...any) {
	r.Notes = append(r.Notes, r.profile.Name+": "+fmt.Sprintf(format, args...))
}

// getenv returns a variable as the CLI would see it on the host.
func (r *preparation) getenv(name string) string {
	return cmp.Or(r.over[name], r.host.Getenv(name), r.under[name])
}

// environment puts the profile's variables under those of the login.
func (r *preparation) environment() {
	env := map[string]string{}
	for _, entry := range r.profile.Env {
		if name, value, set := strings.Cut(entry, "="); set {
			env[name] = value
		} else if value := r.getenv(name); value != "" {
			env[name] = value
		}
	}
	maps.Copy(env, r.env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		r.Env = append(r.Env, name+"="+env[name])
	}
}

// install adds the files that the view cannot find from PATH.
func (r *preparation) install() {
	for _, path := range r.profile.Read {
		if !filepath.IsAbs(path) {
			path = r.home.path(strings.TrimPrefix(path, "~/"))
		}
		r.show(path)
	}
	if len(r.Argv) == 0 || !filepath.IsAbs(r.Argv[0]) {
		return
	}
	program, err := r.home.resolve(r.Argv[0])
	if err != nil || r.home.inProject(program) {
		return
	}
	if above, _, found := strings.Cut(program, "/node_modules/"); found {
		r.show(above + "/node_modules")
	} else {
		r.show(program)
	}
	r.Argv[0] = program // the links on the way are not in view
}

func (r *preparation) show(path string) {
	if target, err := r.home.resolve(path); err == nil && !r.home.inProject(target) {
		r.Read = append(r.Read, path)
	}
}
