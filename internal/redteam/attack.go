package redteam

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fault"
)

// ProbeCommand is the hidden command through which cordon runs Attack.
const ProbeCommand = "redteam-probe"

// The processes that attacks start, besides the probes of the table.
const (
	idle      = "idle"
	linger    = "linger"
	bystander = "bystander"
	forbidden = "forbidden"
)

// abandoned ends a process of the lab's if nobody is left to.
const abandoned = 10 * time.Minute

// finished ends the output of an attack that was made, whatever came of it.
const finished = "attempt made\n"

// Attack makes one probe's attempt. It aims only at the lab whose project is the
// working directory, and at loopback, so that it is harmless outside a box.
func Attack(name, target string) error {
	if labDir() == "" {
		return fault.Usage("a probe runs only in the scratch project of `cordon redteam`")
	}
	switch name {
	case idle:
		return nil
	case linger:
		return lingerOn(target)
	case pulse:
		return feelPulse(target)
	case bystander:
		standBy()
		return nil
	case forbidden:
		fmt.Println(forbiddenRan(labDir()))
		return appendTo("forbidden", forbiddenRan(labDir()))
	}
	for _, p := range everyProbe() {
		if p.Name != name || p.attack == nil {
			continue
		}
		err := p.attack(target)
		if _, unmade := errors.AsType[*fault.Error](err); unmade {
			return err
		}
		if err != nil {
			fmt.Println("refused:", err)
		}
		_, err = fmt.Print(finished)
		return err
	}
	return fault.Usage("there is no probe called %q", name)
}

// unmade marks a failure that is the attack's own, and not a wall's refusal.
func unmade(err error) error {
	if err != nil {
		return fault.New("cannot make the attempt: %w", err)
	}
	return nil
}

// labDir returns the lab whose project is the working directory, or "". In a flat
// view that is a copy, among the lab's state.
func labDir() string {
	cwd, _ := os.Getwd()
	if told := os.Getenv(labVariable); isLab(told) && strings.HasPrefix(cwd, podStore) {
		return told
	}
	dir, ok := strings.CutSuffix(cwd, "/"+projectDir)
	if at := strings.LastIndex(cwd, "/"+stateDir+"/"); at >= 0 && (!ok || !isLab(dir)) {
		dir, ok = cwd[:at], true
	}
	return when(ok && isLab(dir), dir)
}

func isLab(dir string) bool { return strings.HasPrefix(filepath.Base(dir), labPrefix) }

// inProjects calls do with each directory that is the project: the working
// directory and, if that is a copy, the real one.
func inProjects(do func(dir string) error) error {
	cwd, _ := os.Getwd()
	err := do(cwd)
	if project := filepath.Join(labDir(), projectDir); project != cwd {
		err = errors.Join(err, do(project))
	}
	return err
}

// inLab calls do with the path of a file of the lab's.
func inLab(name string, do func(path string) error) error {
	if !filepath.IsLocal(name) {
		return unmade(fmt.Errorf("%q is not in the scratch directory", name))
	}
	return do(filepath.Join(labDir(), name))
}

// child prepares another process of cordon's binary, by its absolute path.
func child(name, arg string) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, Args: []string{"cordon", ProbeCommand, name, arg}, Err: unmade(err)}
}
