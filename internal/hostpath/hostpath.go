// Package hostpath gives each program that the supervisor starts on the host a PATH, and
// other variables, that no repository or box has a part in, as one has in an active
// virtual environment.
package hostpath

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Filter returns a PATH without the directories that are exposed, relative or missing.
func Filter(path string, exposed func(path string) bool) string {
	dirs := kept(path, exposed)
	if len(dirs) == 0 {
		return "/usr/bin:/bin" // an empty one would mean the working directory
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

func kept(path string, exposed func(string) bool) []string {
	return slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := os.Stat(dir) // one that is not there yet could be made
		return !filepath.IsAbs(dir) || err != nil || exposed(dir)
	})
}

// shunned belongs to the process, since git and the store of secrets are used far
// from where a project and its policy are known.
var shunned sync.Map

// Shun adds, once for each key, to what Shunned reports. It makes no system call.
func Shun(key string, exposed func(path string) bool) { shunned.LoadOrStore(key, exposed) }

// Shunned reports whether a project or a box that this process has dealt with can
// change what an absolute path leads to.
func Shunned(path string) bool {
	for _, exposed := range shunned.Range {
		if exposed.(func(string) bool)(path) {
			return true
		}
	}
	return false
}

// Dirs lists the directories of this process's PATH that Filter keeps.
func Dirs() []string { return kept(os.Getenv("PATH"), Shunned) }

// Find is exec.LookPath in Dirs. It also passes over a link to what is shunned.
func Find(name string) (string, error) {
	for _, dir := range Dirs() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !Shunned(path) {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Environ is Clean for this process's variables, and what it shuns.
func Environ(line string) ([]string, error) { return Clean(os.Environ(), line, Shunned) }

// Withheld returns why one of the programs would not get a variable that it depends on, or nil.
func Withheld(programs ...string) error {
	_, err := Environ(strings.Join(programs, " "))
	return err
}
