package change

import (
	"slices"
	"strings"

	"cordon/internal/git"
)

// heldPaths is the table of paths that run on the host or steer a tool there.
// Each is matched at any depth, in either letter case, with all below it. A
// "*" stands for any part of one name.
var heldPaths = [...]struct{ reason, paths string }{
	{"a nested repository, whose hooks and settings git runs", ".git"},
	{"tells git what to fetch or which filters to run", ".gitmodules .gitattributes .gitconfig .lfsconfig"},
	{"a git hook", ".githooks .git-hooks .husky .lefthook lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* " +
		".pre-commit-config.yaml .pre-commit-config.yml .overcommit.yml .simple-git-hooks.* .huskyrc* .lintstagedrc*"},
	{"settings or hooks of another version control system", ".hg .jj .sl .svn"},
	{"a CI workflow", ".github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .circleci .buildkite .travis.yml " +
		".drone.yml .woodpecker .woodpecker.yml .gitea/workflows .forgejo/workflows .cirrus.yml " +
		"azure-pipelines.yml bitbucket-pipelines.yml jenkinsfile"},
	{"tasks or settings that an editor runs", ".vscode *.code-workspace .idea .run .zed .helix .fleet .devcontainer " +
		".devcontainer.json .exrc .vimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el *.sublime-project"},
	{"runs when a shell starts or enters the directory", ".envrc .direnv .autoenv .autoenv.zsh mise.toml .mise.toml " +
		"mise.*.toml .mise.*.toml .mise .config/mise .config/mise.toml .bashrc .bash_profile .zshrc .zshenv .zprofile .profile"},
	{"settings that a package manager or debugger obeys", ".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .cargo/config " +
		".cargo/config.toml .gdbinit .lldbinit .ripgreprc"},
	{"starts MCP servers", ".mcp.json"},
	{"settings or hooks of a coding agent", ".claude .claude.json .codex .gemini .opencode opencode.json opencode.jsonc " +
		".cursor .windsurf .continue .roo .kiro .amazonq .agents .aider.conf.yml .github/hooks"},
	{"cordon's own policy", "cordon.toml"},
}

type heldRule struct {
	names  []string
	reason string
}

// holder is the table, ready for use.
type holder struct {
	plain    map[string][]heldRule // by first name
	wildcard []heldRule
	extra    *git.Ignore
}

func newHolder(extra []string) *holder {
	extra = slices.Clone(extra)
	for i := range extra {
		extra[i] = canonical(extra[i])
	}
	h := &holder{plain: map[string][]heldRule{}, extra: git.Patterns(extra, true)}
	for _, row := range heldPaths {
		for pattern := range strings.FieldsSeq(row.paths) {
			rule := heldRule{strings.Split(pattern, "/"), row.reason}
			if strings.Contains(pattern, "*") {
				h.wildcard = append(h.wildcard, rule)
			} else {
				h.plain[rule.names[0]] = append(h.plain[rule.names[0]], rule)
			}
		}
	}
	return h
}

func (h *holder) reason(p string, isDir bool) string {
	if reason := h.match(p, false); reason != "" {
		return reason
	}
	if h.extra.Covers(canonical(p), isDir) {
		return "held by the configuration"
	}
	return ""
}

// match looks p up in the table. With above, it also finds a path that a held
// one lies below, where a link could stand in for the directory.
func (h *holder) match(p string, above bool) string {
	names := strings.Split(p, "/")
	for i, name := range names {
		names[i] = fold(name)
	}
	for i, name := range names {
		for _, rule := range h.plain[name] {
			n := min(len(rule.names), len(names)-i)
			if (above || n == len(rule.names)) && strings.Join(names[i:i+n], "/") == strings.Join(rule.names[:n], "/") {
				return rule.reason
			}
		}
		for _, rule := range h.wildcard {
			before, after, _ := strings.Cut(rule.names[0], "*")
			if len(name) >= len(before)+len(after) && strings.HasPrefix(name, before) && strings.HasSuffix(name, after) {
				return rule.reason
			}
		}
	}
	return ""
}

// fold returns a name as a forgiving file system reads it. Letter case is lost
// on macOS and Windows, HFS+ skips some invisible characters, and Windows
// drops trailing dots and spaces and whatever follows a colon.
func fold(name string) string {
	name, _, _ = strings.Cut(canonical(name), ":")
	name = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name)
	// Upper case first, which takes the long s and the dotless i to ASCII.
	return strings.ToLower(strings.ToUpper(strings.TrimRight(name, ". ")))
}

// posesAsGit reports whether some file system would read a name in p as .git,
// although it is spelled otherwise.
func posesAsGit(p string) bool {
	for name := range strings.SplitSeq(p, "/") {
		for part := range strings.SplitSeq(name, `\`) {
			if folded := fold(part); name != ".git" && (folded == ".git" || folded == "git~1") {
				return true
			}
		}
	}
	return false
}

// CoversHeld says why a mount at a path of the project would lie on, in or just
// above a held path, or returns "". hold is as in Config.
func CoversHeld(path string, hold []string) string {
	h := newHolder(hold)
	if reason := h.match(path, true); reason != "" {
		return reason
	}
	return h.reason(path, true)
}

// HeldReasons returns a function that says why a path of a project is held by its
// name, or returns "". extra are further patterns, in gitignore syntax.
func HeldReasons(extra []string) func(path string, isDir bool) string {
	return newHolder(extra).reason
}
