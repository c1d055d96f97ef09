package view

import (
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/hostpath"
)

// Untrusted is ExposedOnceMade for a command that may be run anywhere, such as
// `doctor`. No box gets the home or the system as its project.
func Untrusted(path, project string, write []string) string {
	home, _ := os.UserHomeDir()
	if t, ok := follow(home); project == "" || project == "/" || IsSystem(project) || ok && Within(t.real, project) {
		project = os.DevNull + "/none" // which holds nothing, not even a setting of /dev/null
	}
	return ExposedOnceMade(path, project, write)
}

// HostPath returns a PATH without the directories whose content a repository or a box chooses.
func HostPath(path, project string, write []string) string {
	return hostpath.Filter(path, untrustedIn(project, write))
}

// HostEnviron is hostpath.Clean for the same places.
func HostEnviron(env []string, line, project string, write []string) ([]string, error) {
	return hostpath.Clean(env, line, untrustedIn(project, write))
}

// Shun keeps those places from each program that this process starts on the host.
func Shun(project string, write []string) {
	hostpath.Shun(project+"\x00"+strings.Join(write, "\x00"), untrustedIn(project, write))
}

func untrustedIn(project string, write []string) func(string) bool {
	return func(path string) bool { return Untrusted(path, project, write) != "" }
}

// ExposedOnceMade is Exposed for an absolute path that need not exist yet.
func ExposedOnceMade(path, project string, write []string) string {
	const mostSteps = 255
	for range mostSteps {
		if _, ok := follow(path); ok {
			break
		}
		dir := filepath.Dir(path)
		target, err := os.Readlink(path)
		if err != nil {
			path = dir
			continue
		}
		// A link to what is missing can be changed, and its end can be made.
		if place := Exposed(dir, project, write); place != "" {
			return place
		}
		if path = target; !filepath.IsAbs(target) {
			t, _ := follow(dir)
			path = filepath.Join(t.real, target)
		}
	}
	return Exposed(path, project, write)
}
