//go:build unix

package view

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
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
