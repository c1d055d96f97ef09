package harness

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/secret"
)

// rig is a user with a home, a project and a box. Nothing in it dials.
type rig struct {
	t                  *testing.T
	home, project, box string
	env, store         map[string]string
	configured         map[string]Profile
	client             *http.Client
	yolo               bool
	hidden             []string
}

func newRig(t *testing.T) *rig {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r := &rig{t: t, home: root + "/home", project: root + "/home/project", box: root + "/box", env: map[string]string{}, store: map[string]string{}}
	must(t, os.MkdirAll(r.project, 0o755))
	must(t, os.Mkdir(r.box, 0o700))
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func (r *rig) write(name, content string) { writeFile(r.t, r.home+"/"+name, content) }

func (r *rig) link(target, name string) {
	must(r.t, os.MkdirAll(filepath.Dir(r.home+"/"+name), 0o755))
	must(r.t, os.Symlink(target, r.home+"/"+name))
}

func (r *rig) prepare(argv ...string) (*Setup, error) {
	r.t.Helper()
	p, ok := Find(argv[0], r.configured)
	if !ok {
		r.t.Fatalf("no profile for %s", argv[0])
	}
	return p.Prepare(Host{
		Home: r.home, Hidden: r.hidden, Getenv: func(name string) string { return r.env[name] }, HTTP: func() *http.Client { return r.client },
		Lookup: func(name string) (string, error) {
			for _, value := range []string{r.store[name], r.env[name]} {
				if value != "" {
					return value, nil
				}
			}
			return "", secret.ErrNotSet
		},
	}, argv, r.project, r.yolo)
}

// start prepares a run and seeds the box.
func (r *rig) start(argv ...string) *Setup {
	r.t.Helper()
	s, err := r.prepare(argv...)
	must(r.t, err)
	must(r.t, s.Seed(r.box))
	return s
}

func (r *rig) refuses(want string, argv ...string) {
	r.t.Helper()
	_, err := r.prepare(argv...)
	if err == nil || !strings.Contains(err.Error()+"\n"+fault.HintOf(err), want) || strings.Contains(err.Error(), "REAL") {
		r.t.Errorf("got %v, want an error with %q", err, want)
	}
}

func (r *rig) boxDoc(name string) document {
	r.t.Helper()
	data, err := os.ReadFile(r.box + "/" + name)
	must(r.t, err)
	doc, err := parse(name, data)
	must(r.t, err)
	return doc
}

// everything returns all that the box gets to see.
func (r *rig) everything(s *Setup) string {
	all := strings.Join(slices.Concat(s.Argv, s.Env, s.Notes), "\n")
	must(r.t, filepath.WalkDir(r.box, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		all += "\n" + path + "\n" + string(data)
		return err
	}))
	return all
}

// sent returns what a provider would get in place of each placeholder that the
// box has, in a request such as "POST https://host/path".
func (r *rig) sent(s *Setup, request string) string {
	r.t.Helper()
	vault, seen := secret.NewVault(func(secret.Use) error { return nil }), r.everything(s)
	var placeholders, values []string
	for _, g := range s.Grants {
		_, err := vault.Add(g)
		must(r.t, err)
		if strings.Contains(seen, g.Placeholder) && !slices.Contains(placeholders, g.Placeholder) {
			placeholders = append(placeholders, g.Placeholder)
		}
	}
	method, url, _ := strings.Cut(request, " ")
	for _, placeholder := range placeholders {
		req := httptest.NewRequest(method, url, nil)
		req.Header.Set("Key", placeholder)
		b, err := parseBase(url, "the request")
		must(r.t, err)
		host, err := hostrule.ParseHost(b.host)
		must(r.t, err)
		if vault.Inject(hostrule.Target{Host: host, Port: uint16(b.port)}, req) == nil && req.Header.Get("Key") != placeholder {
			values = append(values, req.Header.Get("Key"))
		}
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}
