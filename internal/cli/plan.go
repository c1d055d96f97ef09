package cli

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/box"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/wire"
)

type planJSON struct {
	Argv         []string      `json:"argv"`
	Project      string        `json:"project"`
	Box          string        `json:"box"`
	Backend      string        `json:"backend"`
	Workspace    string        `json:"workspace"`
	Throwaway    bool          `json:"throwaway"`
	PolicyDigest string        `json:"policy_digest"`
	Allow        []string      `json:"allow"`
	Deny         []string      `json:"deny"`
	Resolve      []string      `json:"resolve"`
	Limits       policy.Limits `json:"limits"`
	Env          []string      `json:"env"` // names only: a value may be a key
	Mounts       []mountJSON   `json:"mounts"`
}

type mountJSON struct {
	Path   string `json:"path"`
	Access string `json:"access"`
	Why    string `json:"why"`
}

func (a *app) plan(b *box.Box, argv []string) error {
	v, err := b.Plan()
	if err != nil {
		return err
	}
	p := b.Policy
	allow, deny, pins := p.Network.Describe()
	plan := planJSON{
		Argv: orEmpty(argv), Project: b.Root, Box: string(b.Name), Backend: string(p.Backend), Workspace: string(p.Workspace),
		Throwaway: p.Throwaway, PolicyDigest: p.Digest(), Allow: orEmpty(allow), Deny: orEmpty(deny), Resolve: orEmpty(pins), Limits: p.Limits,
	}
	for _, entry := range v.Env {
		plan.Env = append(plan.Env, policy.Variable(entry).Name())
	}
	for _, e := range v.Entries {
		plan.Mounts = append(plan.Mounts, mountJSON{e.Target, access(e.Mount, b), e.Why})
	}
	if a.json {
		return a.printJSON(plan)
	}

	rows := [][]string{
		{"command", cmp.Or(text.Shell(argv...), v.Shell)}, {"project", plan.Project}, {"box", plan.Box},
		{"backend", plan.Backend}, {"workspace", plan.Workspace},
		{"allow", cmp.Or(strings.Join(allow, " "), "nothing: no network")},
		{"deny", strings.Join(deny, " ")}, {"resolve", strings.Join(pins, " ")},
		{"limits", describeLimits(p.Limits)}, {"variables", strings.Join(plan.Env, " ")}, {"policy", plan.PolicyDigest},
	}
	var said [][]string
	for _, row := range rows {
		if row[1] != "" {
			said = append(said, row)
		}
	}
	said = append(said, nil, []string{"PATH", "ACCESS", "WHY"})
	for _, m := range plan.Mounts {
		said = append(said, []string{m.Path, m.Access, m.Why})
	}
	return a.printTable(said)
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

func describeLimits(l policy.Limits) string {
	parts := []string{"tmp " + l.Tmp.String()}
	add := func(set bool, name string, value any) {
		if set {
			parts = append(parts, fmt.Sprint(name, " ", value))
		}
	}
	add(l.Timeout != 0, "timeout", l.Timeout)
	add(l.Memory != 0, "memory", l.Memory)
	add(l.CPUs != 0, "cpus", l.CPUs)
	add(l.Pids != 0, "pids", l.Pids)
	add(l.Pids == 0, "pids where possible", policy.DefaultPids)
	add(l.MinFreeDisk != 0, "min free disk", l.MinFreeDisk)
	return strings.Join(parts, ", ")
}

// orEmpty makes a list that JSON shows as [] and not as null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
