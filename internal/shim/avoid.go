package shim

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/sys/unix"
)

// ownVariable is set for all that cordon starts on the host. A shim that is
// reached all the same, through a link, sees it and refuses.
const ownVariable = "CORDON_STARTED"

// Given is the environment as it was before Avoid.
type Given struct{ Path, Shell string }

// Avoid takes shims out of this process's PATH and SHELL, so that neither a
// program that cordon starts nor a box's view comes upon one.
func Avoid() Given {
	given := Given{os.Getenv("PATH"), os.Getenv("SHELL")}
	_ = os.Setenv(ownVariable, "1")
	dirs := filepath.SplitList(given.Path)
	all := len(dirs)
	if dirs = slices.DeleteFunc(dirs, holdsShims); len(dirs) < all {
		_ = os.Setenv("PATH", strings.Join(dirs, ":"))
	}
	if dir, name := filepath.Split(given.Shell); filepath.Base(dir) == shellDir {
		shell, err := Real(name)
		if err != nil {
			shell = "/bin/sh"
		}
		_ = os.Setenv("SHELL", shell)
	}
	return given
}

// holdsShims spares the drives that WSL appends to PATH, where a look is slow.
func holdsShims(dir string) bool {
	onDrive := len(dir) > 7 && strings.HasPrefix(dir, "/mnt/") && dir[6] == '/' && !strings.Contains(dir, "/cordon/shims")
	return filepath.Base(dir) == shellDir || dir != "" && !onDrive && unix.Access(dir+"/"+shellDir, unix.F_OK) == nil
}

// Real looks a program up as a shell would, but passes over shims. For the path
// of a shim, it looks up what that stands for.
func Real(name string) (string, error) {
	if strings.Contains(name, "/") {
		s, isShim := read(name)
		if !isShim {
			return exec.LookPath(name)
		}
		name = filepath.Base(s.Program)
	}
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		if path, ok := programIn(dir, name); ok {
			if _, isShim := read(path); !isShim {
				return path, nil
			}
		}
	}
	return "", exec.ErrNotFound
}

// Active reports whether a value of PATH leads to the shim before its program.
func (s Shim) Active(path string) bool {
	for _, dir := range filepath.SplitList(path) {
		if found, ok := programIn(dir, s.Program); ok {
			_, isShim := read(found)
			return isShim
		}
	}
	return false
}

func programIn(dir, name string) (string, bool) {
	if dir == "" {
		dir = "."
	}
	path, err := exec.LookPath(dir + "/" + name)
	return path, err == nil
}
