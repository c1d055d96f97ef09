package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/install"
	"cordon/internal/text"
)

// Dir is a folder in which a harness looks for the user's skills.
type Dir string

// DirOf returns a harness's folder. All but Claude Code read the same one.
func DirOf(harness, home string, getenv func(string) string) (Dir, error) {
	variable := func(name, otherwise string) string {
		if dir := getenv(name); filepath.IsAbs(dir) {
			return dir
		}
		return otherwise
	}
	switch home = variable("HOME", home); strings.ToLower(harness) {
	case "claude":
		return Dir(filepath.Join(variable("CLAUDE_CONFIG_DIR", filepath.Join(home, ".claude")), "skills")), nil
	case "gemini":
		return Dir(filepath.Join(variable("GEMINI_CLI_HOME", home), ".agents", "skills")), nil
	case "codex", "opencode", "copilot":
		return Dir(filepath.Join(home, ".agents", "skills")), nil
	}
	return "", fault.Usage("cordon does not know where %q keeps skills", harness).
		Hint("name one of %s, or save the output of `cordon skill show NAME`", strings.Join(install.Harnesses(), ", "))
}

// Result is what became of one skill.
type Result struct {
	Name    string          `json:"name"`
	Path    string          `json:"path"`
	Outcome install.Outcome `json:"outcome"`
}

// An installed file ends with the hash of the rest. That tells the file of an
// earlier cordon from one that the user has edited.
const stampStart = "\n<!-- written by cordon skill install: "

func stamped(text string) string { return text + stampStart + fsx.Sum([]byte(text))[:16] + " -->\n" }

// Install adds skills, or brings them up to date. Without force, it changes
// nothing if that would lose a file that the user wrote or edited.
func (d Dir) Install(skills []Skill, force bool) ([]Result, error) {
	return d.each(skills, force, func(s Skill, path, old string, there bool) (install.Outcome, error) {
		content, outcome := stamped(s.Text), install.Added
		if old == content {
			return install.Unchanged, nil
		} else if there {
			outcome = install.Updated
		}
		target, err := install.Follow(path) // a dotfile manager's link stays
		if err != nil {
			return "", err
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return "", err
		}
		return outcome, fsx.Replace(target, []byte(content), 0o644)
	})
}

// Uninstall takes skills out, and treats the user's files as Install does.
func (d Dir) Uninstall(skills []Skill, force bool) ([]Result, error) {
	return d.each(skills, force, func(_ Skill, path, _ string, there bool) (install.Outcome, error) {
		if !there {
			return install.Absent, nil
		}
		err := os.Remove(path)
		if info, _ := os.Lstat(filepath.Dir(path)); info != nil && info.IsDir() {
			_ = os.Remove(filepath.Dir(path)) // it stays if the user keeps more in it
		}
		return install.Removed, err
	})
}

func (d Dir) each(skills []Skill, force bool, do func(s Skill, path, old string, there bool) (install.Outcome, error)) ([]Result, error) {
	results, olds := make([]Result, len(skills)), map[string]string{}
	for i, s := range skills {
		path := filepath.Join(string(d), s.Name, "SKILL.md")
		results[i] = Result{Name: s.Name, Path: path}
		old, err := read(path)
		body, _, _ := strings.Cut(old, stampStart)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case old != stamped(body) && old != s.Text && !force:
			return nil, fault.New("%s is not as cordon wrote it; nothing was changed", path).Hint("name only the other skills, or give it up with --force")
		}
		olds[path] = old
	}
	for i, r := range results {
		old, there := olds[r.Path]
		var err error
		if results[i].Outcome, err = do(skills[i], r.Path, old, there); err != nil {
			return nil, fmt.Errorf("cannot change the skill %s: %w", r.Name, err)
		}
	}
	return results, nil
}

// read returns a file's text, whatever an editor or git has made of its encoding and line ends.
func read(path string) (string, error) {
	const maxFile = 1 << 20
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFile) {
		return "", fault.New("%s is not a regular file of at most %s", path, text.Size(maxFile)).Hint("move it away")
	}
	data, err := os.ReadFile(path)
	return strings.ReplaceAll(string(text.UTF8(data)), "\r\n", "\n"), err
}
