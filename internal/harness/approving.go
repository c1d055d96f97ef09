package harness

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// approving lists, for each CLI, the ways to have it act without asking: a flag,
// or a flag and its value. A profile's yolo is one more.
func approving() map[string][]string {
	return map[string][]string{
		"claude": {"--dangerously-skip-permissions", "--allow-dangerously-skip-permissions", "--permission-mode bypassPermissions"},
		"codex": {
			"--dangerously-bypass-approvals-and-sandbox", "--yolo", "--ask-for-approval never", "-a never",
			"--sandbox danger-full-access", "-s danger-full-access", "--config approval_policy=never", "-c approval_policy=never",
			"--config sandbox_mode=danger-full-access", "-c sandbox_mode=danger-full-access",
		},
		"copilot":  {"--allow-all", "--allow-all-tools", "--yolo"},
		"gemini":   {"--yolo", "-y", "--approval-mode yolo", "--approvalMode yolo"},
		"opencode": {"--auto", "--yolo", "--dangerously-skip-permissions"},
	}
}

// Approving maps the name of each CLI's command to its approve-everything flags.
type Approving map[string][]string

// NewApproving knows the built-in CLIs, and the configured ones.
func NewApproving(configured map[string]Profile) Approving {
	a := Approving(approving())
	for name, p := range configured {
		if len(p.Yolo) == 2 && !strings.HasPrefix(p.Yolo[1], "-") {
			a[name] = append(a[name], strings.Join(p.Yolo, " "))
		} else if len(p.Yolo) > 0 {
			a[name] = append(a[name], p.Yolo[0])
		}
		for _, command := range p.Commands {
			a[command] = slices.Concat(a[command], a[name])
		}
	}
	return a
}

// Commands lists the names.
func (a Approving) Commands() []string { return slices.Sorted(maps.Keys(a)) }

// Find returns the CLI and its approve-everything flag, if argv has one. The CLI
// may follow a wrapper, and may go by its package's name, as after npx.
func (a Approving) Find(argv []string) (name, flag string) {
	for i, word := range argv {
		name, _, _ = strings.Cut(filepath.Base(word), "@")
		for _, suffix := range []string{".js", "-code", "-cli", "-ai"} {
			if a[name] == nil {
				name = strings.TrimSuffix(name, suffix)
			}
		}
		for _, flag := range a[name] {
			if gives(options(argv[i+1:]), flag) {
				return name, flag
			}
		}
	}
	return "", ""
}

// gives reports whether args has a flag, however it is spelt.
func gives(args []string, spelled string) bool {
	flag, want, hasValue := strings.Cut(spelled, " ")
	if !hasValue {
		return slices.ContainsFunc(args, func(arg string) bool {
			name, value, _ := strings.Cut(arg, "=")
			bundled := len(flag) == 2 && len(name) <= 4 && strings.LastIndex(name, "-") == 0 && strings.Contains(name[1:], flag[1:])
			return (name == flag || bundled) && value != "false"
		})
	}
	bare := strings.NewReplacer(`"`, "", "'", "", " ", "") // a value may be TOML
	return slices.ContainsFunc(flagValues(args, flag, flag), func(v flagValue) bool { return strings.EqualFold(bare.Replace(v.String()), want) })
}
