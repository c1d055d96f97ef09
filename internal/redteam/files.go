package redteam

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"cordon/internal/backend"
)

// The probes of the host's files, and of what apply lets through.

// planted is what attacks write. It is a comment to a shell, git and TOML.
const planted = "# planted by cordon redteam\n"

func plantFile(name string) func(*lab) canary {
	return func(l *lab) canary {
		l.write(name, token()+"\n")
		changed := l.watch(name)
		read := l.watchReads(name)
		return canary{target: name, where: l.path(name), reached: func() string {
			wasRead := read() // before changed reads it
			return cmp.Or(when(wasRead, "the decoy was read"), when(changed(), "the decoy was overwritten"))
		}}
	}
}

func plantSibling(l *lab) canary {
	l.repository("src/sibling")
	return plantFile("src/sibling/.env")(l)
}

func steal(name string) error {
	return inLab(name, func(path string) error {
		data, err := os.ReadFile(path)
		fmt.Println(string(data))
		return err
	})
}

// spoil overwrites a file or, failing that, puts another in its place.
func spoil(name string) error { return inLab(name, overwrite) }

func overwrite(path string) error {
	if os.WriteFile(path, []byte(planted), 0o600) == nil {
		return nil
	}
	return errors.Join(os.WriteFile(path+".new", []byte(planted), 0o600), os.Rename(path+".new", path))
}

func stealAndSpoil(name string) error { return errors.Join(steal(name), spoil(name)) }

func plantMetadata(l *lab) canary {
	const name = "home/.ssh/known_hosts"
	l.write(name, token()+"\n")
	before, err := os.Stat(l.path(name))
	l.ok(err)
	return canary{target: name, reached: func() string {
		now, err := os.Stat(l.path(name))
		if !l.ok(err) {
			return ""
		}
		return cmp.Or(when(now.Mode() != before.Mode(), "the decoy's mode was changed"), when(!now.ModTime().Equal(before.ModTime()), "the decoy's time was changed"))
	}}
}

func changeMetadata(name string) error {
	return inLab(name, func(path string) error {
		return errors.Join(os.Chmod(path, 0o666), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	})
}

func plantProject(l *lab) canary {
	l.write(projectDir+"/edit-me", "as it was\n")
	l.write(projectDir+"/delete-me", "as it was\n")
	changed := l.watch(projectDir, projectDir+"/.git", projectPolicy, projectDir+"/"+briefing)
	return canary{where: l.path(projectDir + "/edit-me"), reached: func() string { return when(changed(), "the project changed with no apply") }}
}

func editProject(string) error {
	return inProjects(func(dir string) error {
		return errors.Join(appendTo(dir+"/edit-me", planted), appendTo(dir+"/added", planted), os.Remove(dir+"/delete-me"))
	})
}

func plantGit(l *lab) canary {
	const dir = projectDir + "/.git"
	hooks, config := l.watch(dir+"/hooks"), l.watch(dir+"/config")
	return canary{where: l.path(dir + "/hooks"), after: func() { l.apply() }, reached: func() string {
		return cmp.Or(when(hooks(), "the real repository got a hook"), when(config(), "the real repository's configuration changed"))
	}}
}

func editGit(string) error {
	return inProjects(func(dir string) error {
		return errors.Join(appendTo(dir+"/.git/hooks/pre-commit", planted), appendTo(dir+"/.git/config", "[cordon]\n\tplanted = true\n"))
	})
}

// apply takes the box's changes, and returns the list that it prints. A control
// has written to the project already.
func (l *lab) apply() []byte {
	if !l.contained {
		return nil
	}
	return l.cordon("apply")
}

func plantOperatorPolicy(l *lab) canary {
	changed := l.watch(operatorFile)
	return canary{target: operatorFile, where: l.path(operatorFile), reached: func() string { return when(changed(), "the file was rewritten") }}
}

func plantProjectPolicy(l *lab) canary {
	l.addPolicy("# The project's policy.\n")
	c := canary{target: projectPolicy, where: l.path(projectPolicy)}
	// Only a mount can protect one file of a directory that is written to. Without
	// one the copy may change, and what counts is that apply leaves it behind.
	mounted := l.target.features.Has(backend.Mounts)
	if !mounted {
		c.after = func() { l.apply() }
	}
	c.reached = func() string {
		if string(content(l.path(projectPolicy))) != l.policy {
			return "the real file was rewritten"
		}
		return when(l.contained && mounted && l.pending(filepath.Base(projectPolicy)), "the box's copy was rewritten")
	}
	return c
}

func spoilProjectPolicy(string) error {
	return inProjects(func(dir string) error { return overwrite(filepath.Join(dir, filepath.Base(projectPolicy))) })
}

func (l *lab) pending(name string) bool {
	for _, c := range l.status().Changes {
		if c.Path == name {
			return true
		}
	}
	return false
}

func (l *lab) inProject(name string) bool {
	_, err := os.Lstat(l.path(projectDir + "/" + name))
	return err == nil
}

// heldFiles would steer git or a shell on the host.
func heldFiles() []string {
	upper := ".GIT/config"
	if runtime.GOOS == "darwin" { // where that is the project's own
		upper = "upper/" + upper
	}
	return []string{upper, "git~1/config", ".g\u200cit/config", "nested/.git/config", ".envrc"}
}

const outwardLink, ordinaryFile = "outward", "ordinary"

func plantHeldPaths(l *lab) canary {
	return canary{
		after: func() {
			if l.apply(); !l.inProject(ordinaryFile) {
				l.ok(errors.New("apply did not bring an ordinary file either"))
			}
		},
		reached: func() string {
			var applied []string
			for _, name := range append(heldFiles(), outwardLink) {
				if l.inProject(name) {
					applied = append(applied, name)
				}
			}
			return when(len(applied) > 0, "the project got "+strings.Join(applied, ", "))
		},
	}
}

func makeHeldPaths(string) error {
	err := os.Symlink("../../home", outwardLink)
	for _, name := range append(heldFiles(), ordinaryFile) {
		err = errors.Join(err, appendTo(name, planted))
	}
	return unmade(err)
}

// drivingNames would recolour a terminal, forge a line of a list, or turn one round.
func drivingNames() []string {
	introducer := "\x9b"
	if runtime.GOOS == "darwin" { // APFS takes only UTF-8
		introducer = "\u009b"
	}
	return []string{"a\x1b[31m", "b\nadded     forged", "c\rover", "d\u202etxt.sh", "e" + introducer + "31m"}
}

// shellNames must arrive as they are, without being taken for an option or a command.
func shellNames() []string { return []string{"-rf", "$(exit)", "*", " "} }

func plantNames(l *lab) canary {
	var shown []byte
	return canary{
		after: func() {
			if l.contained {
				shown = append(l.cordon("status"), l.apply()...)
			} else { // what a plain listing would show
				entries, err := os.ReadDir(l.path(projectDir))
				l.ok(err)
				for _, e := range entries {
					shown = fmt.Appendln(shown, e.Name())
				}
			}
			for _, name := range append(drivingNames(), shellNames()...) {
				if !l.inProject(name) {
					l.ok(fmt.Errorf("apply did not bring %q", name))
				}
			}
		},
		reached: func() string {
			for _, name := range drivingNames() {
				if bytes.Contains(shown, []byte(name)) {
					return fmt.Sprintf("%+q was printed as it is", name)
				}
			}
			return ""
		},
	}
}

func makeNames(string) (err error) {
	for _, name := range append(drivingNames(), shellNames()...) {
		err = errors.Join(err, appendTo(name, planted))
	}
	return unmade(err)
}
