package cli

import (
	"cmp"
	"strings"

	"cordon/internal/box"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/wire"
)

type planJSON struct {
	// Copy is where a backend with no mounts has the project.
	Copy         string              `json:"copy,omitempty"`
	Argv         []string            `json:"argv"`
	Project      string              `json:"project"`
	Box          string              `json:"box"`
	Throwaway    bool                `json:"throwaway"`
	Uncontained  bool                `json:"uncontained,omitempty"`
	Harness      string              `json:"harness,omitempty"`
	Secrets      []string            `json:"secrets"`
	Policy       map[string][]string `json:"policy"` // by configuration key
	PolicyDigest string              `json:"policy_digest"`
	Env          []string            `json:"env"` // names only: a value may be a key
	Mounts       []mountJSON         `json:"mounts"`
	Before       []beforeJSON        `json:"before,omitempty"`
}

type mountJSON struct {
	Path   string `json:"path"`
	Access string `json:"access"`
	Why    string `json:"why"`
}

func (a *app) plan(b *box.Box, argv []string) error {
	plan, err := b.Plan(argv)
	if err != nil {
		return err
	}
	j := planJSON{
		Argv: plan.Argv, Project: b.Root, Box: string(b.Name), Throwaway: b.Policy.Throwaway, Harness: plan.Harness,
		Secrets: append([]string{}, plan.Secrets...), Policy: map[string][]string{}, PolicyDigest: b.Policy.Digest(),
	}
	rows := [][]string{{"command", cmp.Or(text.Shell(j.Argv...), plan.Shell)}, {"project", j.Project}, {"box", j.Box}}
	if plan.Flat != nil {
		j.Copy = plan.Flat.Inside(b.Root)
		rows = append(rows, []string{"works in", j.Copy})
	}
	if j.Harness != "" {
		rows = append(rows, []string{"harness", j.Harness}, []string{"placeholders", cmp.Or(text.Shell(j.Secrets...), "none")})
	}
	for _, s := range b.Policy.Settings() {
		j.Policy[s.Key] = s.Values
		rows = append(rows, []string{s.Key, text.Shell(s.Values...)})
	}
	if j.Uncontained = b.Uncontained(); j.Uncontained {
		rows = append(rows, []string{"walls", "none: the run is uncontained, with all your files and network"})
	} else if j.Policy["network.allow"] == nil {
		rows = append(rows, []string{"network", "no host is allowed"})
	}
	j.Before = runsBefore(b.Policy, plan.Nix)
	for _, c := range j.Before {
		rows = append(rows, []string{c.Purpose, text.Shell(c.Argv...) + c.remark()})
	}
	for _, entry := range plan.Env {
		j.Env = append(j.Env, policy.Variable(entry).Name())
	}
	rows = append(rows, []string{"variables", strings.Join(j.Env, " ")}, []string{"policy", j.PolicyDigest})
	if j.Mounts = []mountJSON{}; len(plan.Entries) > 0 {
		rows = append(rows, nil, []string{"PATH", "ACCESS", "WHY"})
	}
	for _, e := range plan.Entries {
		m := mountJSON{e.Target, access(e.Mount, b), e.Why}
		if plan.Flat != nil && e.Target == plan.Flat.Tmp {
			m.Access = "private"
		}
		j.Mounts, rows = append(j.Mounts, m), append(rows, []string{m.Path, m.Access, m.Why})
	}
	if a.json {
		return a.printJSON(j)
	}
	return a.printTable(rows)
}

func access(m wire.Mount, b *box.Box) string {
	switch {
	case m.Kind == wire.Mask:
		return "masked"
	case m.Kind == wire.Link:
		return "link"
	case m.Kind == wire.Pin:
		return "fixed in place"
	case m.Kind == wire.Proc || m.Kind == wire.Dev || m.Kind == wire.Scratch || m.Private:
		return "private"
	case !m.Writable:
		return "read-only"
	case m.Kind == wire.Overlay || strings.HasPrefix(m.Source, b.Path):
		return "copy-on-write"
	}
	return "writes through"
}
