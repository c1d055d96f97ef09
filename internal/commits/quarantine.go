package commits

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// hostGit runs the host's git on the project or one of its submodules.
type hostGit struct {
	repo *git.Repo
	// objects is the quarantine, in which git then looks first and to which
	// it writes. Without one, git sees the repository as the user does.
	objects string
	env     []string
}

func (s *Store) host(module stored.Path) hostGit {
	if module == project {
		return hostGit{repo: s.Repo}
	}
	dir := path.Join(s.Repo.Common, string(module))
	return hostGit{repo: &git.Repo{Dir: dir, Common: dir}}
}

func (s *Store) quarantine(module stored.Path) hostGit {
	g := s.host(module)
	sum := sha256.Sum256([]byte(module))
	g.objects = fmt.Sprintf("%s%s/%x", s.Dir, objectsDir, sum[:8])
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(g.repo.Common + "/objects")
	return g.with("GIT_OBJECT_DIRECTORY="+g.objects, `GIT_ALTERNATE_OBJECT_DIRECTORIES="`+quoted+`"`)
}

func (g hostGit) with(env ...string) hostGit {
	g.env = append(env, g.env...)
	return g
}

func (g hostGit) command(args ...string) *exec.Cmd {
	cmd := g.repo.Command(args...)
	cmd.Env = append(cmd.Env, g.env...)
	return cmd
}

// feed runs git with the given input, and returns its output.
func (g hostGit) feed(input string, args ...string) (string, error) {
	cmd := g.command(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := git.Output(cmd)
	return string(out), err
}

// run returns git's output without its last newline.
func (g hostGit) run(args ...string) (string, error) {
	out, err := g.feed("", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// is runs a command that answers by exiting with 0 or 1.
func (g hostGit) is(args ...string) (bool, error) {
	_, err := g.run(args...)
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}

func lines(prefix string, list []string) string {
	var b strings.Builder
	for _, item := range list {
		if item != "" {
			b.WriteString(prefix + item + "\n")
		}
	}
	return b.String()
}

func splitNul(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}

// refs returns every ref with its object name.
func (g hostGit) refs() (map[string]string, error) {
	out, err := g.run("for-each-ref", "--format=%(objectname) %(refname)")
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = id
	}
	return refs, err
}

// lookUp asks cat-file about each name with suffix added, and returns the
// object names of those that exist.
func (g hostGit) lookUp(names []string, suffix string) (map[string]string, error) {
	found := map[string]string{}
	if len(names) == 0 {
		return found, nil
	}
	out, err := g.feed(strings.Join(names, suffix+"\n")+suffix+"\n", "cat-file", "--batch-check=%(objectname)")
	for i, answer := range strings.Split(out, "\n") {
		if i < len(names) && git.IsID(answer) {
			found[names[i]] = answer
		}
	}
	return found, err
}

// bundleScript runs in the sandbox. It borrows nothing from the box's git
// directory but objects, so it works whatever the box did to HEAD or config.
// Its input is lines of "ID want" and "ID have".
const bundleScript = `set -e
[ -d "$1/objects" ] || exit 0
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_DEFAULT_REF_FORMAT=files
export GIT_DIR="$(mktemp -d)"
git init -q --bare --template= --object-format="$2"
export GIT_OBJECT_DIRECTORY="$1/objects"
if [ -f "$1/shallow" ]; then cat "$1/shallow" > "$GIT_DIR/shallow"; fi
git cat-file --batch-check='%(objectname) %(rest)' > "$GIT_DIR/found"
any=
while read -r id role; do
	case $role in
	want) any=1; echo "$id" > "$GIT_DIR/refs/tags/t$id" ;;
	have) echo "^$id" ;;
	esac
done < "$GIT_DIR/found" > "$GIT_DIR/haves"
[ -z "$any" ] || git bundle create -q - --all --stdin < "$GIT_DIR/haves"
`

func inSandbox(sandbox Sandbox, script, input string, out io.Writer, limit int64, args ...string) error {
	var stderr git.Complaint
	stdout := &git.Limited{W: out, Room: limit}
	err := sandbox(append([]string{"sh", "-c", script, "sh"}, args...), strings.NewReader(input), stdout, &stderr)
	if stdout.Room < 0 {
		return fmt.Errorf("git in the box wrote more than the limit of %d MiB", limit>>20)
	} else if err != nil {
		return fmt.Errorf("git in the box: %s (%w)", strings.TrimSpace(string(stderr)), err)
	}
	return nil
}

// fetch brings objects from the box into the quarantine, checked as by fsck.
// It hands the bundle's pack to index-pack itself, because before 2.46
// `git fetch` ignores fetch.fsckObjects for a bundle.
func (g hostGit) fetch(sandbox Sandbox, want, have []string) error {
	bundle, err := g.scratchFile()
	if err != nil {
		return err
	}
	defer bundle.Close()
	input := strings.ReplaceAll(lines("", want), "\n", " want\n") + strings.ReplaceAll(lines("", have), "\n", " have\n")
	if err := inSandbox(sandbox, bundleScript, input, bundle, maxBundle, g.repo.Common, g.repo.ObjectFormat()); err != nil {
		return err
	}
	if size, err := bundle.Seek(0, io.SeekCurrent); size == 0 {
		return err
	}
	pack := bufio.NewReaderSize(io.NewSectionReader(bundle, 0, maxBundle), 1<<20)
	for line := []byte(nil); string(line) != "\n"; {
		if line, err = pack.ReadSlice('\n'); err != nil {
			return fmt.Errorf("the box's bundle is malformed: %w", err)
		}
	}
	// --strict also wants every object that is referred to, which a partial
	// clone lacks. The caller checks that the new history is whole.
	check := "--strict"
	if g.partial() {
		check = "--fsck-objects"
	}
	cmd := g.command("index-pack", "--stdin", "--fix-thin", check)
	cmd.Stdin = pack
	_, err = git.Output(cmd)
	return err
}

// scratchFile returns a file without a name, next to the quarantine's objects.
func (g hostGit) scratchFile() (*os.File, error) {
	if err := os.MkdirAll(g.objects+"/pack", 0o700); err != nil {
		return nil, err
	}
	return fsx.Unnamed(g.objects)
}

func (g hostGit) partial() bool {
	return len(filesIn(g.repo.Common+"/objects/pack", "", ".promisor")) > 0
}

// dropRejected removes what a failed index-pack left behind.
func (g hostGit) dropRejected() (err error) {
	for _, file := range filesIn(g.objects+"/pack", "tmp_", "") {
		err = cmp.Or(err, os.Remove(file))
	}
	return err
}

func filesIn(dir, prefix, suffix string) []string {
	entries, _ := os.ReadDir(dir)
	var files []string
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) && strings.HasSuffix(e.Name(), suffix) {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files
}
