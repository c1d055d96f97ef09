//go:build unix

package view

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/policy"
	"cordon/internal/sys"
)

func TestAMacShowsItsToolsAndNotHomebrewsData(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	const xcode = "/Applications/Xcode-beta.app"
	for _, dir := range []string{
		xcode + "/Contents/Developer", xcode + "/Contents/SharedFrameworks", "/Applications/Other.app", "/private/var/db",
		"/Library/Developer/CommandLineTools", "/Library/Keychains", "/opt/homebrew/var/postgres",
	} {
		err = errors.Join(err, os.MkdirAll(root+dir, 0o755))
	}
	if err := errors.Join(err, os.Symlink(root+xcode+"/Contents/Developer", root+"/private/var/db/xcode_select_link")); err != nil {
		t.Fatal(err)
	}
	b := &builder{Spec: Spec{Project: "/Users/u/project", Host: Host{Home: "/Users/u", State: "/Users/u/state", Config: "/Users/u/config"}}, lookups: lookups{}}
	b.macSystem(root)
	for path, want := range map[string]bool{
		xcode + "/Contents/SharedFrameworks": true, "/Library/Developer/CommandLineTools/usr": true,
		"/Applications/Other.app": false, "/Library/Keychains": false, "/private/var/db": false,
	} {
		if b.visible(root+path) != want {
			t.Errorf("%s should be visible: %v", path, want)
		}
	}
	if !slices.Equal(b.secrets, []string{root + "/opt/homebrew/var"}) {
		t.Errorf("the masks are %q", b.secrets)
	}
	if !b.holdsMacData("/Users/u/Library") || b.holdsMacData("/Users/u/Library/Application Support/fnm") {
		t.Error("a toolchain may be in ~/Library, but may not be all of it")
	}
}

// scratchSpec is a project, a home and cordon's folders, beneath a real path.
func scratchSpec(t *testing.T, files ...string) (string, Spec) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range append(files, "/src/project/file") {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(root+name), 0o755), os.WriteFile(root+name, []byte("x"), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	project := root + "/src/project"
	host := Host{Home: root + "/home", State: root + "/state", Config: root + "/config/cordon", UID: 1}
	return root, Spec{Project: project, Dir: project, Host: host, Policy: &policy.Policy{}}
}

func TestAPathIsJudgedAsItsVolumeSpellsIt(t *testing.T) {
	root, s := scratchSpec(t, "/config/cordon/secrets", "/CONFIG/cordon/secrets", "/SRC/project/file")
	t.Cleanup(func() { spelled = sys.Spelled })
	spelled = func(path string) string {
		if rest, ok := strings.CutPrefix(path, root); ok {
			return root + strings.ToLower(rest)
		}
		return path
	}
	s.Policy.Read = []string{root + "/CONFIG"}
	v, err := Build(s)
	if err != nil || !v.Shows(root+"/config") || v.Shows(root+"/config/cordon/secrets") {
		t.Errorf("cordon's configuration is not masked in what is shown: %v", err)
	}
	for _, path := range []string{"/SRC", "/CONFIG/cordon"} {
		s.Policy.Write = []string{root + path}
		if _, err := Build(s); err == nil {
			t.Errorf("--write %s is taken", path)
		}
	}
}

func TestASecretIsMaskedBehindALinkedFolder(t *testing.T) {
	root, s := scratchSpec(t, "/private/etc/cordon/policy.toml")
	if err := os.Symlink("private/etc", root+"/etc"); err != nil {
		t.Fatal(err)
	}
	s.Policy.MachineFile = root + "/etc/cordon/policy.toml"
	for read, shown := range map[string]bool{"/etc": false, "/etc/cordon": true} {
		s.Policy.Read = []string{root + "/etc", root + read}
		if v, err := Build(s); err != nil || v.Shows(root+"/private/etc/cordon/policy.toml") != shown {
			t.Errorf("with --read %s, shown should be %v: %v", read, shown, err)
		}
	}
}

func TestAMacsBoxIsGivenAFileOfRoots(t *testing.T) {
	root, s := scratchSpec(t, "/etc/ssl/cert.pem", "/opt/homebrew/etc/ca-certificates/cert.pem")
	b := &builder{Spec: s, lookups: lookups{}}
	b.bind("system", root+"/etc", false)
	for own, want := range map[string]string{"": root + "/etc/ssl/cert.pem", "/own.pem": "/own.pem"} {
		env := map[string]string{"SSL_CERT_FILE": own}
		if b.macTrust(root, env); env["SSL_CERT_FILE"] != want {
			t.Errorf("got %v, not %s", env, want)
		}
	}
}
