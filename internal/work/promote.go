package work

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/agent/turn"
	"cordon/internal/box"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// Trial tries proposed advice against what its model has now.
type Trial struct {
	Options
	// Box is of the project where the person stands. Its log gets the outcome.
	Box      *box.Box
	Proposal Advice
	Agent    []string
	// Repeats is how often each task is tried with each advice.
	Repeats int
	// BoxAt returns the box of another project, with file as that project's own.
	BoxAt func(dir string, file policy.Layer) (*box.Box, error)
}

// Score counts the passes on one held-out task.
type Score struct {
	Task     string `json:"task"`
	Current  int    `json:"current"`
	Proposed int    `json:"proposed"`
}

// Outcome is what a trial has shown. Only Trial.Run makes one that can be adopted.
type Outcome struct {
	Scores []Score `json:"scores"`
	// Objection is empty if the advice may be adopted.
	Objection string `json:"objection,omitempty"`

	trial *Trial
}

// heldOut is a task in the operator's configuration, which no box can see:
//
//	heldout/NAME/goal.md       what the agent is told
//	heldout/NAME/project/      what it starts from
//	heldout/NAME/cordon.toml   the checks, which it is not told
//	heldout/NAME/hidden/       files that only the checks get; optional
type heldOut struct {
	dir, goal string
	file      policy.Layer
}

func readHeldOut(dir string) (task heldOut, err error) {
	task.dir = dir
	goal, err := os.ReadFile(filepath.Join(dir, "goal.md"))
	if task.goal = strings.ReplaceAll(string(text.UTF8(goal)), "\r\n", "\n"); err == nil {
		err = CheckGoal(task.goal)
	}
	if err == nil {
		_, err = os.ReadDir(filepath.Join(dir, "project"))
	}
	if err == nil {
		err = checkHidden(dir)
	}
	if err == nil {
		task.file, _, err = policy.LoadProject(dir)
	}
	if task.file.Role = policy.Trusted; err == nil && len(task.file.Checks) == 0 {
		err = errors.New("its cordon.toml has no [checks.NAME]")
	}
	if err != nil {
		return task, fault.Usage("the held-out task %s cannot be used: %w", dir, err).
			Hint("it needs goal.md, project/ and a cordon.toml that has its checks; hidden/ may only add files")
	}
	return task, nil
}

// checkHidden finds a hidden file that could not join the project, before a turn is paid for.
func checkHidden(dir string) error {
	return fs.WalkDir(os.DirFS(filepath.Join(dir, "hidden")), ".", func(name string, e fs.DirEntry, err error) error {
		if name == "." && errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if there, _ := os.Lstat(filepath.Join(dir, "project", name)); there != nil && name != "." && (!there.IsDir() || !e.IsDir()) {
			return fmt.Errorf("%s is in both hidden/ and project/", text.Shell(name))
		}
		return nil
	})
}

func (t *Trial) tasks() (tasks []heldOut, err error) {
	top := filepath.Join(t.Box.Host.Config, "heldout")
	entries, err := os.ReadDir(top)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		dir := filepath.Join(top, e.Name())
		if e.Type()&fs.ModeSymlink != 0 {
			return nil, fault.Usage("%s is a link, so a box might see what it leads to", dir).Hint("put the task itself there")
		} else if !e.IsDir() || strings.HasPrefix(e.Name(), ".") {
			continue
		}
		task, err := readHeldOut(dir)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	if tasks == nil {
		return nil, fault.Usage("there are no held-out tasks to try the advice on").
			Hint("put each in %s/NAME/, with goal.md, project/ and a cordon.toml that has its checks", top)
	}
	if info, err := os.Lstat(top); err != nil || !info.IsDir() {
		return nil, fault.Usage("%s is a link, so a box might see what it leads to", top).Hint("put the tasks themselves there")
	}
	return tasks, nil
}

// Run gives the agent one turn at each task, with the current advice and with the
// proposed. The advice may not do worse on any task.
func (t *Trial) Run(ctx context.Context) (*Outcome, error) {
	if model := ModelOf(t.Agent); model != t.Proposal.Model {
		return nil, fault.Usage("the advice is for %s, and this command is of %s", t.Proposal.Model, model)
	}
	current, err := AdviceOf(t.Box.Host.State).Adopted(t.Proposal.Model)
	if err != nil {
		return nil, err
	}
	tasks, err := t.tasks()
	if err != nil {
		return nil, err
	}
	o, passes := &Outcome{trial: t}, 0
	for _, task := range tasks {
		score := Score{Task: filepath.Base(task.dir)}
		t.Progress("trying " + score.Task)
		if score.Current, err = t.count(ctx, task, current.Lines); err != nil {
			return nil, err
		}
		if score.Proposed, err = t.count(ctx, task, t.Proposal.Lines); err != nil {
			return nil, err
		}
		if o.Scores, passes = append(o.Scores, score), passes+score.Proposed; score.Proposed < score.Current {
			o.Objection = "it does worse on " + score.Task
		}
	}
	if passes == 0 && o.Objection == "" {
		o.Objection = "no task passes, with it or without, so the trial shows nothing"
	}
	return o, nil
}

func (t *Trial) count(ctx context.Context, task heldOut, advice []string) (passes int, err error) {
	for range t.Repeats {
		pass, err := t.try(ctx, task, advice)
		if err != nil {
			return 0, fmt.Errorf("the held-out task %s: %w", filepath.Base(task.dir), err)
		} else if pass {
			passes++
		}
	}
	return passes, nil
}

// try works in a copy of the task, whose box has no verbs and is removed after.
func (t *Trial) try(ctx context.Context, task heldOut, advice []string) (pass bool, err error) {
	scratch, err := os.MkdirTemp("", "cordon-trial-")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, fsx.RemoveAll(scratch)) }()
	dir := filepath.Join(scratch, "project")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(task.dir, "project"))); err != nil {
		return false, err
	}
	b, err := t.BoxAt(dir, task.file)
	if err != nil {
		return false, err
	} else if err := Fit(b); err != nil {
		return false, err
	}
	b.OwnVolumes = true
	defer func() {
		if exists, _ := b.Exists(); exists {
			_, late := b.Remove(true)
			err = errors.Join(err, late)
		}
	}()
	w := &Work{Manifest: Manifest{Goal: task.goal, Advice: advice, AllowWarnings: true}, box: b}
	_, _, allowed := w.limits()
	out := newLines(t.Output, "trial")
	result, err := turn.Run(ctx, turn.Request{
		Box: b, Argv: t.Agent, Brief: w.builderBrief(), Stderr: out, Terms: box.Terms{Sealed: true},
		Env: []policy.Assignment{"CORDON_ROLE=" + policy.Assignment(builder)}, Purpose: Op, Name: "trial", Timeout: policy.Duration(allowed),
	})
	if out.flush(); err != nil || result.Code != 0 {
		return false, err
	}
	return t.grade(ctx, w, filepath.Join(task.dir, "hidden"))
}

// grade checks a trial's change, once the hidden files have joined its project.
func (t *Trial) grade(ctx context.Context, w *Work, hidden string) (bool, error) {
	snap, err := w.box.Snapshot()
	if err != nil {
		return false, err
	}
	defer snap.Close()
	if _, err := os.Stat(hidden); err == nil {
		for _, c := range snap.Set.Changes {
			if _, err := os.Lstat(filepath.Join(hidden, c.Path)); err == nil {
				return false, nil // it would stand in for a hidden file
			}
		}
		if err := os.CopyFS(w.box.Root, os.DirFS(hidden)); err != nil {
			return false, err
		}
	}
	contracts, err := check.Configured(w.box.Policy)
	if err != nil {
		return false, err
	}
	w.Contract = digestOf(freezeChecks(contracts))
	proof, err := drive{w, Options{Progress: func(string) {}}}.prove(ctx, snap)
	return proof.objection == "" && len(proof.unattested) == 0, err
}

// Adopt makes the proposal its model's advice, in place of any other. The caller
// has a person's yes.
func (o *Outcome) Adopt() error {
	if o.trial == nil || o.Objection != "" {
		return fault.New("the advice cannot be adopted: %s", o.Objection)
	}
	a, store := o.trial.Proposal, AdviceOf(o.trial.Box.Host.State)
	e := journal.Work{ID: a.ID(), Step: stepAdvice, Verdict: "adopted", Text: "for " + a.Model + "\n" + strings.Join(a.Lines, "\n")}
	if err := o.trial.Box.Record("", e); err != nil {
		return err
	}
	if err := writeAdvice(store.adoptedAt(a), a); err != nil {
		return err
	}
	return os.Remove(store.proposedAt(a))
}
