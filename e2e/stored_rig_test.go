//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/mockmodel"
	"cordon/internal/testenv"
)

const (
	storedSample = "testdata/stored/v1"
	// storedRelease names a released binary to run in place of today's. What the
	// sample lacks is then made with it.
	storedRelease = "CORDON_TEST_RELEASE"
	storedIsApart = "CORDON_TEST_STORED_APART"
)

// storedHome is the sample's user, at the path that its boxes belong to.
type storedHome struct {
	*world
	release string
}

// inStoredHome runs a test again, with a /home of its own that holds the sample.
func inStoredHome(t *testing.T, test func(h *storedHome)) {
	t.Parallel()
	w := asUser(t)
	needRoot(t)
	tar := testenv.Program(t, "tar")
	w.needsOnPath("git", "curl", "bash")
	if !strings.Contains(w.run(exec.Command(tar, "--version")).stdout, "GNU tar") {
		testenv.Missing(t, "GNU tar")
	}
	if strings.HasPrefix(w.root, "/home/") {
		testenv.Missing(t, "a TMPDIR outside /home")
	}
	if os.Getenv(storedIsApart) == "" {
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), builtIn+"="+binDir, storedIsApart+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	h := &storedHome{w, os.Getenv(storedRelease)}
	w.mkdir(w.root + "/homes")
	bind := func(from, to string) {
		must(t, syscall.Mount(from, to, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { _ = syscall.Unmount(to, syscall.MNT_DETACH) })
	}
	bind(w.root+"/homes", "/home")
	w.home, w.state = "/home/ada", "/home/ada/.local/state/cordon"
	w.setenv("HOME", w.home)
	w.setenv("PATH", "/home/bin:/usr/local/bin:/usr/bin:/bin")
	// Hooks and shims name the binary, so it too has a fixed path.
	if h.release != "" {
		bind(h.release, binDir+"/cordon")
	}
	w.write("/home/bin/cordon", "")
	bind(binDir+"/cordon", "/home/bin/cordon")

	// The overlay keeps its marks in extended attributes.
	archive := func(args ...string) {
		flags := []string{"-C", "/home", "-zf", storedSample + "/home.tar.gz", "--numeric-owner", "--xattrs", "--xattrs-include=user.*"}
		w.run(exec.Command(tar, append(flags, args...)...)).ok()
	}
	if _, err := os.Stat(storedSample + "/home.tar.gz"); err != nil && h.release != "" {
		h.fill()
		must(t, os.MkdirAll(storedSample+"/json", 0o755))
		archive("-c", "--sort=name", "--exclude=ada/.local/state/cordon/reserve", "ada")
		must(t, os.Rename(w.home, "/home/made"))
	}
	archive("-xp")
	test(h)
}

// fill has make.sh use cordon in an empty home.
func (h *storedHome) fill() {
	script, err := os.ReadFile("testdata/stored/make.sh")
	must(h.t, err)
	h.write(h.home+"/.gitconfig", h.read(h.root+"/home/.gitconfig"))
	h.dir = h.home
	m := h.ownModel("anthropic", mockmodel.Step{Reasoning: "The sign is wrong.", Calls: []mockmodel.Call{
		mockmodel.Bash(`sed -i "s/ - / + /" calc.sh`), ownCall("note_write", `{"name": "build", "text": "Run make."}`),
	}}, ownStep{Text: "Mended the sum."})
	h.run(h.command("sh", "-c", string(script), "make.sh", m.flags[len(m.flags)-1])).ok()
	eventually(h.t, "the end of the box whose supervisor was killed", func() bool { return len(processesIn(h.home)) == 0 })
}

// in moves to one of the sample's projects.
func (h *storedHome) in(project string) {
	h.project = h.home + "/" + project
	h.dir = h.project
}

// json runs a command with --json, and holds it to what the release printed.
func (h *storedHome) json(name string, args ...string) result {
	h.t.Helper()
	at := slices.Index(args, "--")
	if at < 0 {
		at = len(args)
	}
	return h.keepsFields(name, h.cordon(slices.Insert(args, at, "--json")...))
}

// keepsFields wants each field of the kept output of that name, with its type.
func (h *storedHome) keepsFields(name string, r result) result {
	h.t.Helper()
	file := filepath.Join(storedSample, "json", name+".json")
	kept, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) && h.release != "" && r.stdout != "" {
		kept = []byte(r.stdout)
		err = os.WriteFile(file, kept, 0o644)
	}
	if err != nil {
		r.fail("%v", err)
	}
	if lost, err := lostFields(string(kept), r.stdout); err != nil || len(lost) > 0 {
		r.fail("want the fields of %s: %q, %v", file, lost, err)
	}
	return r
}

// lostFields lists the fields of the JSON values in was that now lacks, or has
// with another type. The elements of an array count as one.
func lostFields(was, now string) ([]string, error) {
	wanted, err1 := fieldsOf(was)
	got, err2 := fieldsOf(now)
	maps.DeleteFunc(wanted, func(field string, _ bool) bool { return got[field] })
	return slices.Sorted(maps.Keys(wanted)), errors.Join(err1, err2)
}

// fieldsOf returns each path in a series of JSON values, alone and with its type.
// A null has no type, so a list may take its place.
func fieldsOf(text string) (map[string]bool, error) {
	fields := map[string]bool{}
	var add func(path string, value any)
	add = func(path string, value any) {
		fields[path] = true
		switch v := value.(type) {
		case map[string]any:
			fields[path+" object"] = true
			for key, member := range v {
				add(path+"."+key, member)
			}
		case []any:
			fields[path+" array"] = true
			for _, element := range v {
				add(path+"[]", element)
			}
		case string:
			fields[path+" string"] = true
		case float64:
			fields[path+" number"] = true
		case bool:
			fields[path+" boolean"] = true
		}
	}
	for values := json.NewDecoder(strings.NewReader(text)); ; {
		var value any
		if err := values.Decode(&value); errors.Is(err, io.EOF) {
			return fields, nil
		} else if err != nil {
			return fields, err
		}
		add("", value)
	}
}

func TestALostOrRetypedFieldIsNoticed(t *testing.T) {
	const was = `{"a": [{"b": 1}, {"c": true}], "d": null} {"e": "x"}`
	for now, want := range map[string][]string{
		`{"a": [{"b": 2, "c": false}], "d": [], "e": "", "new": 1}`: nil,
		`{"a": [{"b": "1"}, {"c": true}], "d": null, "e": "x"}`:     {".a[].b number"},
		`{"a": [{"b": 1}], "e": null}`:                              {".a[].c", ".a[].c boolean", ".d", ".e string"},
	} {
		if lost, err := lostFields(was, now); err != nil || !slices.Equal(lost, want) {
			t.Errorf("%s lost %q (%v), want %q", now, lost, err, want)
		}
	}
}
