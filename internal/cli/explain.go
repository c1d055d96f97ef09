package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/policy"
	"cordon/internal/secret"
	"cordon/internal/text"
	"cordon/internal/view"
)

type explainJSON struct {
	PolicyDigest string     `json:"policy_digest"`
	Lines        []lineJSON `json:"lines"`
}

type lineJSON struct {
	Key    string       `json:"key"`
	Value  string       `json:"value"`
	Source string       `json:"source"`
	State  policy.State `json:"state"`
}

func asLineJSON(l policy.Line) lineJSON { return lineJSON{l.Key, l.Value, l.Source, l.State} }

type verdictJSON struct {
	Action   policy.Action   `json:"action"`
	Subject  string          `json:"subject"`
	Decision policy.Decision `json:"decision"`
	Match    string          `json:"match"` // empty if no rule matches
	Source   string          `json:"source"`
	Note     string          `json:"note,omitempty"`
}

func (a *app) explainCommand() *cobra.Command {
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "explain [flags] [exec COMMAND... | network HOST[:PORT] | secret NAME@HOST[:PORT] | apply PATH | tool NAME [SUBJECT]]",
		Short: "Print the policy with each line's source, or the decision for one action",
		Long: `Print the policy that a run with these flags would have, with the source of each
line, or the decision for one action and the rule that makes it. The exit status
is 0 whatever the decision is.`,
		Example: `  cordon policy explain
  cordon policy explain exec git push
  cordon policy explain --allow @npm network registry.npmjs.org`,
	})
	cmd.Annotations = nil
	cmd.Flags().Lookup("json").Usage = "print JSON"
	cmd.Flags().Lookup("plan").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Flags may also follow the action, up to where a command begins.
		if len(args) > 1 {
			cmd.Flags().SetInterspersed(!strings.EqualFold(args[0], string(policy.Exec)) && !strings.EqualFold(args[0], string(policy.Tool)))
			if err := cmd.Flags().Parse(args[1:]); err != nil {
				return usageError(cmd, err)
			}
			args = append(args[:1:1], cmd.Flags().Args()...)
		}
		return a.explain(args)
	}
	return cmd
}

func (a *app) explain(args []string) error {
	if a.flagError != nil {
		return a.flagError
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return a.explainAll(p)
	}
	j, err := decide(project, p, args[0], args[1:])
	if err != nil {
		return err
	}
	for _, line := range p.Notices() {
		a.note(line)
	}
	if a.json {
		return a.printJSON(j)
	}
	why := "no rule matches"
	if j.Match != "" {
		why = "matches " + text.Shell(j.Match)
	}
	line := fmt.Sprintf("%s: %s %s: %s (%s)", j.Decision, j.Action, j.Subject, why, j.Source)
	_, err = fmt.Fprintln(a.stdout, text.Escape(strings.TrimSuffix(line+"; "+j.Note, "; ")))
	return err
}

func (a *app) explainAll(p *policy.Policy) error {
	j := explainJSON{PolicyDigest: p.Digest()}
	rows := [][]string{{"KEY", "VALUE", "SOURCE"}}
	guards := 0
	for _, l := range p.Explain() {
		j.Lines = append(j.Lines, asLineJSON(l))
		table, _, _ := strings.Cut(l.Key, ".")
		ofAnotherBackend := table != string(p.Backend) && slices.Contains(policy.Backends(), policy.BackendName(table))
		switch {
		case l.Source == policy.BuiltIn && (l.State == policy.Overridden || ofAnotherBackend):
		case l.Source == policy.BuiltIn && l.Key == "rule":
			guards++
		case l.State == policy.InForce:
			rows = append(rows, []string{l.Key, l.Value, l.Source})
		default:
			rows = append(rows, []string{l.Key, l.Value, fmt.Sprintf("%s (%s)", l.Source, l.State)})
		}
	}
	if a.json {
		return a.printJSON(j)
	}
	rows = append(rows, []string{"rule", fmt.Sprintf("ask exec: %d that push, publish or deploy (see --json)", guards), policy.BuiltIn})
	if err := a.printTable(rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, "\ndigest:", j.PolicyDigest)
	return err
}

func decide(project *box.Project, p *policy.Policy, action string, args []string) (j verdictJSON, err error) {
	const forms = "write exec COMMAND..., network HOST[:PORT], secret NAME@HOST[:PORT], apply PATH or tool NAME [SUBJECT]"
	if err := j.Action.UnmarshalText([]byte(action)); err != nil {
		return j, fault.Usage("%w", err).Hint(forms)
	}
	if len(args) == 0 || strings.TrimSpace(args[0]) == "" || len(args) > 1 && j.Action != policy.Exec && j.Action != policy.Tool {
		return j, fault.Usage("name one thing to decide on").Hint(forms)
	}
	var v policy.Verdict
	switch j.Action {
	case policy.Exec:
		if len(args) == 1 {
			args = strings.Fields(args[0])
		}
		j.Subject, v = text.Shell(args...), p.DecideExec(args)
	case policy.Tool:
		j.Subject = strings.TrimSpace(strings.Join(args, " "))
		name, subject, _ := strings.Cut(j.Subject, " ")
		v = p.DecideTool(name, subject)
	case policy.Network:
		v, err = j.host(p, args[0])
	case policy.Secret:
		v, err = j.secret(p, args[0])
	case policy.Apply:
		v, err = j.path(project, p, args[0])
	}
	j.Decision, j.Match, j.Source = v.Decision, v.Match, cmp.Or(v.Source, policy.BuiltIn)
	return j, err
}

func parseTarget(spelled string) (hostrule.Target, error) {
	t, err := hostrule.ParseTarget(spelled, 443)
	if err != nil {
		return t, fault.Usage("%q is not HOST[:PORT]: %w", spelled, err)
	}
	return t, nil
}

func (j *verdictJSON) host(p *policy.Policy, spelled string) (policy.Verdict, error) {
	t, err := parseTarget(spelled)
	if err != nil {
		return policy.Verdict{}, err
	}
	j.Subject = t.String()
	v := p.DecideHost(t)
	if v.Decision != policy.Allow {
		return v, nil
	}
	addr, known := p.Network.Pinned(t.Host)
	if !known {
		addr, known = t.Host.Addr()
	}
	if known {
		if at := p.Network.CheckAddr(t, addr, nil); !at.Allowed {
			v.Decision, j.Note = policy.Deny, "but its address is refused: "+at.Reason
			return v, nil
		}
	}
	if p.Network.Narrowed(t) {
		j.Note = "each request is judged by its method and path"
	}
	return v, nil
}

func (j *verdictJSON) secret(p *policy.Policy, spelled string) (policy.Verdict, error) {
	name, host, found := strings.Cut(spelled, "@")
	if err := secret.CheckName(name); err != nil {
		return policy.Verdict{}, err
	}
	if !found {
		return policy.Verdict{}, fault.Usage("name the host that the secret would go to").Hint("as in `cordon policy explain secret TOKEN@api.example.com`")
	}
	t, err := parseTarget(host)
	if err != nil {
		return policy.Verdict{}, err
	}
	j.Subject = name + "@" + t.String()
	v := p.DecideSecret(name, t)
	if v.Decision != policy.Deny && !p.Binds(name, t) {
		j.Note = "but it goes there only if --secret or an agent's profile binds it"
	}
	return v, nil
}

func (j *verdictJSON) path(project *box.Project, p *policy.Policy, spelled string) (policy.Verdict, error) {
	path := filepath.Clean(spelled)
	if !filepath.IsAbs(path) {
		path = filepath.Join(project.Dir, path)
	}
	if path == project.Root || !view.Within(path, project.Root) {
		return policy.Verdict{}, fault.Usage("%s is not a path in the project, %s", spelled, project.Root)
	}
	if j.Subject = strings.TrimPrefix(path[len(project.Root):], "/"); strings.HasSuffix(spelled, "/") {
		j.Subject += "/"
	}
	return p.DecideApply(j.Subject), nil
}
