package box

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
	"cordon/internal/view"
)

// finalDirVariable names the file, in the box's home, in which a shell leaves
// its last working directory. A descriptor would pass to all that it starts.
const finalDirVariable = "CORDON_CWD_FILE"

// ReportingDir returns a shell's command line with a trap that prints the working
// directory on exit, through a redirection. Line numbers and the status stay.
func ReportingDir(argv []string, redirection string) ([]string, error) {
	hasScript := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case strings.HasPrefix(arg, "--") && !hasScript:
		case arg == "--" && i+1 < len(argv):
			i++
			fallthrough
		case !strings.HasPrefix(arg, "-") && hasScript:
			argv = slices.Clone(argv)
			argv[i] = "trap '{ command pwd -P " + redirection + " || :; } 2>/dev/null' EXIT; " + argv[i]
			return argv, nil
		case !strings.HasPrefix(arg, "-"):
			i = len(argv)
		default:
			hasScript = hasScript || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // each takes the name of an option
		}
	}
	return nil, fault.Usage("only a shell can tell its last working directory").Hint("give the command as SHELL -c SCRIPT")
}

// takeFinalDir reads and removes what the trap wrote. It returns "" for all but
// a directory of the project, from which the next command can start.
func (b *Box) takeFinalDir(name string) string {
	path := filepath.Join(b.data, "home", name)
	data, _ := fsx.ReadStart(path, fsx.NoFollow, unix.PathMax)
	_ = os.Remove(path)
	dir, whole := strings.CutSuffix(string(data), "\n")
	if info, err := os.Stat(dir); !whole || err != nil || !info.IsDir() || !view.Within(dir, b.Root) || resolve(dir) != dir {
		return ""
	}
	return dir
}
