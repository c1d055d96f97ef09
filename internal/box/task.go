package box

import (
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// UseTask gives the box's next run the directory, the variables and the time-out
// of a task. None of them becomes part of the policy.
func (b *Box) UseTask(t policy.Task) error {
	project := *b.Project
	if project.Dir = resolve(filepath.Join(b.Root, string(t.Dir))); !view.Within(project.Dir, b.Root) {
		return fault.New("the task's directory, %s, leads out of the project", t.Dir).Hint("give it a dir inside the project, and not behind a link that leaves it")
	}
	b.Project, b.task = &project, t
	return nil
}

// withTask returns a run's variables. Those of the task give way to the operator's.
func (b *Box) withTask(env []policy.Variable) []policy.Variable {
	if len(b.task.Env) == 0 {
		return env
	}
	return slices.Concat(policy.Variables(b.task.Env), env)
}

// firstEnv is the environment of the run that has brought the box up.
func (l *liveBox) firstEnv() []string {
	if len(l.task.Env) == 0 {
		return l.sandbox.view.Env
	}
	return l.sandbox.view.Environment(l.Host, l.Dir, l.withTask(l.Policy.Env))
}
