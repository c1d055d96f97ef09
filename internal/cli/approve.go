package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/ratchet"
	"cordon/internal/text"
)

type approveFlags struct{ run, always, deny, wait, list, revoke bool }

type droppedJSON struct {
	ratchet.Drop
	Box string `json:"box"`
}

// waitingJSON is what a person could say yes to, in the boxes of a project.
type waitingJSON struct {
	Questions []approve.Notice `json:"questions"`
	Drops     []droppedJSON    `json:"drops"`
}

// approver is `cordon approve` in one project.
type approver struct {
	*app
	project *box.Project
	policy  *policy.Policy
	only    string // the box that -b names
}

func (a *app) approveCommand() *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "List and answer the questions of live runs",
		Long: `List and answer the questions that wait in the project's boxes. Use another
terminal than the run's. With an ID, it says yes once. With none, on a terminal,
it goes through the questions. The ID of a drop gives back what a box gave up.`,
		Example: "  cordon approve --wait\n  cordon approve 3f9a1c07be42 --run\n  cordon approve --list",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.approve(args, f) },
	}
	cmd.Flags().BoolVar(&f.run, "run", false, "answer so until the run ends")
	cmd.Flags().BoolVar(&f.always, "always", false, "say yes in every run of this project, until revoked")
	cmd.Flags().BoolVar(&f.deny, "deny", false, "say no")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "stay, and listen for questions")
	cmd.Flags().BoolVar(&f.list, "list", false, "list the answers that hold always")
	cmd.Flags().BoolVar(&f.revoke, "revoke", false, "remove the answer ID from that list")
	cmd.Flags().VarP(one(&a.flags.Run.Box, "NAME"), "box", "b", "look in this box only")
	a.jsonFlag(cmd)
	return cmd
}

func (f approveFlags) check(hasID bool) error {
	answers := f.run || f.always || f.deny
	switch {
	case f.always && f.deny:
		return fault.Usage("--always is only for a yes").Hint("to refuse for good, write a deny rule")
	case f.always && f.run, f.revoke && answers, f.wait && f.list:
		return fault.Usage("those flags do not go together").Hint("see `cordon approve --help`")
	case hasID && (f.wait || f.list):
		return fault.Usage("--wait and --list take no ID")
	case !hasID && f.revoke:
		return fault.Usage("name the answer to revoke").Hint("`cordon approve --list` shows their IDs")
	case !hasID && answers:
		return fault.Usage("name the question to answer").Hint("`cordon approve` shows their IDs")
	}
	return nil
}

func (f approveFlags) answer() approve.Answer {
	answer := approve.Answer{Allowed: !f.deny, Scope: approve.Once, By: approve.Person}
	if f.run {
		answer.Scope = approve.ForRun
	} else if f.always {
		answer.Scope = approve.Always
	}
	return answer
}

func (a *app) approve(args []string, f approveFlags) error {
	if err := f.check(len(args) > 0); err != nil {
		return err
	}
	if box.Inside() {
		return fault.New("a question cannot be answered from inside a box").Hint("ask the user to run `cordon approve` in another terminal, in the project")
	}
	project, pol, err := a.loadToLook()
	if err != nil {
		return err
	}
	p := &approver{a, project, pol, string(a.flags.Run.Box)}
	if p.only != "" && !f.wait {
		b := project.Box(pol, a.note)
		if exists, _ := b.Exists(); !exists && b.Name != policy.DefaultBox {
			return noSuchBox(b)
		}
	}
	switch {
	case f.list:
		return p.listGrants()
	case f.revoke:
		return p.revoke(args[0])
	case len(args) > 0:
		return p.answerByID(strings.ToLower(strings.TrimSpace(args[0])), f.answer())
	case f.wait:
		return p.listen()
	}
	w, err := p.waiting()
	return errors.Join(p.show(w), err)
}

// waiting asks every box. With an error, it returns what the others have.
func (p *approver) waiting() (waitingJSON, error) {
	all := waitingJSON{[]approve.Notice{}, []droppedJSON{}}
	boxes, failed := p.project.Boxes(p.policy, p.note)
	for _, b := range boxes {
		name := string(b.Name)
		if p.only != "" && name != p.only {
			continue
		}
		w, err := control.List(b.Path)
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("box %s: %w", name, err))
		}
		for _, q := range w.Questions {
			all.Questions = append(all.Questions, approve.Notice{Pending: q, Project: p.project.Root, Box: name})
		}
		for _, d := range w.Drops {
			all.Drops = append(all.Drops, droppedJSON{d, name})
		}
	}
	return all, failed
}

func (p *approver) dirOf(name string) string {
	named := *p.policy
	named.Box = policy.BoxName(name)
	return p.project.Box(&named, p.note).Path
}

func (p *approver) show(w waitingJSON) error {
	if p.json {
		return p.printJSON(w)
	}
	for _, d := range w.Drops {
		line := fmt.Sprintf("%s  dropped in box %s: %s", d.ID, d.Box, strings.TrimSpace(d.Action+" "+d.Match))
		if len(d.Except) > 0 {
			line += ", except " + strings.Join(d.Except, " ")
		}
		fmt.Fprintln(p.stdout, text.Escape(line))
	}
	switch {
	case len(w.Questions) == 0:
		p.note("no question is waiting")
	case p.interactive():
		return p.goThrough(map[string]bool{})
	default:
		flags := "--deny" // an effect is allowed once or not at all
		for _, q := range w.Questions {
			printQuestion(p.stdout, q)
			if q.Action != approve.Effect {
				flags = "--run | --always | --deny"
			}
		}
		p.note("to answer: cordon approve ID [" + flags + "]")
	}
	return nil
}

func (p *approver) answerByID(id string, answer approve.Answer) error {
	w, err := p.waiting()
	for _, q := range w.Questions {
		if q.ID == id || q.Digest == id {
			return p.answer(q, answer)
		}
	}
	for _, d := range w.Drops {
		if d.ID == id {
			return p.restore(d, answer)
		}
	}
	if err != nil {
		return err
	}
	return fault.New("no question %s is waiting", id).Hint("it may have been answered or have timed out; `cordon approve` lists those that wait")
}

func (p *approver) answer(q approve.Notice, answer approve.Answer) error {
	if err := control.Answer(p.dirOf(q.Box), q.Digest, answer.Allowed, answer.Scope); err != nil {
		return err
	}
	if p.json {
		return p.printJSON(struct {
			approve.Notice
			approve.Answer
		}{q, answer})
	}
	verb := "refused"
	if answer.Allowed {
		verb = "allowed"
	}
	how := map[approve.Scope]string{approve.Once: "once", approve.ForRun: "for this run", approve.Always: "always"}[answer.Scope]
	where := "box " + q.Box
	if answer.Scope == approve.Always {
		where = "every box of this project"
	}
	p.notef("%s %s in %s: %s %s", verb, how, where, q.Action, q.Short())
	return nil
}

func (p *approver) restore(d droppedJSON, answer approve.Answer) error {
	if !answer.Allowed || answer.Scope == approve.Always {
		return fault.Usage("%s is a drop, which can only be taken back for the run", d.ID).Hint("cordon approve %s", d.ID)
	}
	if err := control.Restore(p.dirOf(d.Box), d.ID); err != nil {
		return err
	}
	if p.json {
		return p.printJSON(d)
	}
	p.notef("gave back to box %s: %s", d.Box, strings.TrimSpace(d.Action+" "+d.Match))
	return nil
}

func (p *approver) listGrants() error {
	grants, err := p.project.Approvals().List()
	if p.json {
		return errors.Join(err, p.printJSON(struct {
			Always []approve.Grant `json:"always"`
		}{grants}))
	}
	if len(grants) == 0 {
		p.note("no answer holds always in this project")
		return err
	}
	rows := [][]string{{"ID", "GRANTED", "ACTION", "SUBJECT"}}
	for _, g := range grants {
		rows = append(rows, []string{g.ID, ago(g.Granted), g.Action, g.Subject})
	}
	return errors.Join(err, p.printTable(rows))
}

func (p *approver) revoke(id string) error {
	id = strings.ToLower(strings.TrimSpace(id))
	if found, err := p.project.Approvals().Revoke(id); err != nil {
		return err
	} else if !found {
		return fault.New("this project has no standing answer %s", id).Hint("`cordon approve --list` shows their IDs")
	}
	p.notef("revoked %s", id)
	return p.printDone(removedJSON{[]string{id}})
}
