package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxOutputs bounds the pipes that are followed, and the files that are found.
const maxOutputs = 16

// ownOutputs returns the files in the project in which this process's output ends
// up: by redirection, or through a pipeline such as `| tee log` or `| jq . > out`.
func ownOutputs(root string) (paths []string) {
	var pipes []string
	take := func(descriptor string, mayBePipe bool) {
		target, _ := os.Readlink(descriptor)
		if name, inside := strings.CutPrefix(target, root+"/"); inside && len(paths) < maxOutputs {
			if info, err := os.Lstat(descriptor); err == nil && info.Mode()&0o600 == 0o200 { // open for writing alone
				paths = append(paths, name)
			}
		} else if mayBePipe && strings.HasPrefix(target, "pipe:") && len(pipes) < maxOutputs && !slices.Contains(pipes, target) {
			pipes = append(pipes, target)
		}
	}
	take("/proc/self/fd/1", true)
	take("/proc/self/fd/2", true)
	if len(pipes) == 0 {
		return paths
	}
	readers := map[string][]string{} // by what their stdin is
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		if stdin, err := os.Readlink("/proc/" + p.Name() + "/fd/0"); err == nil {
			readers[stdin] = append(readers[stdin], "/proc/"+p.Name())
		}
	}
	for i := 0; i < len(pipes); i++ {
		for _, process := range readers[pipes[i]] {
			take(process+"/fd/1", true)
			// Any other reader may write files that are more than a copy of what it reads.
			if name, _ := os.ReadFile(process + "/comm"); string(name) == "tee\n" {
				descriptors, _ := filepath.Glob(process + "/fd/[3-9]")
				for _, descriptor := range descriptors {
					take(descriptor, false)
				}
			}
		}
	}
	return paths
}
