package backend

import (
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// Features is a set of the things that a backend can do.
type Features uint

// The features. Each has a row in the table below.
const (
	// Walls says that a run is contained. Without it, its records are marked.
	Walls Features = 1 << iota
	Allowlist
	Forwarding
	Secrets
	Hiding
	Viewing
	HeldChanges
	ReadOnly
	ResourceLimits
	Warmth
	Environments
	WriteThrough
	// Overlays lay a box's changes over the project. Without them it is copied.
	Overlays
	// Mounts put things at their real paths. Without them the view is flat.
	Mounts
	// HostSystem says that a box runs the host's programs.
	HostSystem
	// OwnLoopback says that no process of the host can reach the gateway's address
	// in a box. Without it the proxy takes a free port, and wants a password.
	OwnLoopback
	// ExecRules says that a program can be judged before it starts.
	ExecRules

	// Everything is all of the above.
	Everything Features = 1<<iota - 1
)

// Has reports whether f has all of want.
func (f Features) Has(want Features) bool { return f&want == want }

// feature says what a backend without it cannot do, and which keys ask for it. A
// key may be narrowed to one value, as "key=value". One that ends in a dot stands
// for the rest of its table, so that a new key is refused until it is placed.
type feature struct {
	Features
	to, keys string
}

func table() []feature {
	return []feature{
		{0, "", "limits.timeout limits.min_free_disk files.hold"}, // the supervisor's own work
		{Walls, "contain a run", ""},
		{Forwarding, "forward ports or sockets", "network.publish network.host_port network.host_socket network.ssh_agent"},
		{Allowlist, "enforce an allowlist or any other network rule", "network. rule.network approvals.effects=true"},
		{Secrets, "keep secrets from a command", "secrets."},
		{Hiding, "hide files", "files.hide"},
		{Viewing, "limit what is read or written", "files."},
		{HeldChanges, "hold changes back", "run.workspace=review run.rm=true run.copy=true apply.verified"},
		{ReadOnly, "forbid writes", "run.workspace=readonly"},
		{ResourceLimits, "limit memory, processors, processes or /tmp", "limits."},
		{Warmth, "keep a box warm", ""},
		{Environments, "provide setup, prep, services or volumes", "setup prep services volumes"},
		{ExecRules, "enforce an exec rule", "rule.exec"},
		{WriteThrough, "write through to the project", "run.workspace=direct"},
		{Overlays, "lay changes over the project", ""},
		{Mounts, "show files at their real paths", ""},
		{HostSystem, "run the host's programs", ""},
		{OwnLoopback, "give a box a loopback of its own", ""},
	}
}

// needs returns the first row that a demand falls under.
func needs(d policy.Demand) feature {
	for _, f := range table() {
		for key := range strings.FieldsSeq(f.keys) {
			if key == d.Key || key == d.Key+"="+d.Value || strings.HasSuffix(key, ".") && strings.HasPrefix(d.Key, key) {
				return f
			}
		}
	}
	return feature{}
}

// Check refuses all that p asks for and f lacks, and says where each is set.
func (f Features) Check(p *policy.Policy) error {
	if f == Everything {
		return nil
	}
	const mostListed = 12
	var cannot, lines []string
	for _, d := range p.Demands() {
		row := needs(d)
		if f.Has(row.Features) {
			continue
		}
		if !slices.Contains(cannot, row.to) {
			cannot = append(cannot, row.to)
		}
		if line := "  " + d.Key + " (" + d.Source + ")"; !slices.Contains(lines, line) && len(lines) < mostListed {
			lines = append(lines, line)
		}
	}
	if cannot == nil {
		return nil
	}
	return fault.Usage("the %s backend cannot %s", p.Backend, strings.Join(cannot, ", nor ")).
		Hint("%s\nuse --backend %s, or leave these out; --policy FILE stands in for your config.toml", strings.Join(lines, "\n"), ablest())
}

// ablest is the backend to offer in place of one that lacks a feature.
func ablest() policy.BackendName {
	if policy.DefaultBackend() == policy.Seatbelt {
		return policy.Container
	}
	return policy.Native
}

// Need refuses what, unless f has the one feature that it wants.
func (f Features) Need(name policy.BackendName, want Features, what string) error {
	for _, row := range table() {
		if row.Features == want && !f.Has(want) {
			return fault.Usage("the %s backend cannot %s, so it refuses %s", name, row.to, what).Hint("use --backend %s, or do without that", ablest())
		}
	}
	return nil
}
