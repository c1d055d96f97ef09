package git

import (
	"cmp"
	"path/filepath"
	"strings"
)

// BoxConfig returns the system gitconfig of a box, and the content of the
// user's global ignore file, which the box must find at excludesAt. The former
// holds the user's identity and those of their settings that change what
// status, add and commit do, and never a credential. r may be nil.
func BoxConfig(r *Repo, home string, getenv func(string) string, excludesAt string) (gitconfig, excludes []byte) {
	l := loader{repo: r, home: home}
	l.loadUser(getenv)
	var out config
	for _, s := range l.settings {
		if harmless(s) {
			out = append(out, s)
		}
	}
	// Read this before the repository's settings, which could name any file.
	if path := l.settings.excludesFile(home, getenv); filepath.IsAbs(path) {
		excludes, _ = readFile(path, maxConfig)
	}

	// The repository may take its identity from an include that the box cannot see.
	l.loadRepo()
	set := func(section, key, value string) {
		if value != "" {
			out = append(out, setting{section: section, key: key, value: value})
		}
	}
	name, _ := l.settings.get("user", "name")
	email, _ := l.settings.get("user", "email")
	set("user", "name", cmp.Or(name, getenv("GIT_AUTHOR_NAME"), getenv("USER"), "cordon"))
	set("user", "email", cmp.Or(email, getenv("GIT_AUTHOR_EMAIL"), getenv("EMAIL"), "cordon@localhost"))
	for _, role := range []string{"author", "committer"} {
		for _, key := range []string{"name", "email"} {
			value, _ := l.settings.get(role, key)
			set(role, key, cmp.Or(getenv(strings.ToUpper("GIT_"+role+"_"+key)), value))
		}
	}
	set("core", "excludesfile", excludesAt)
	// Owners look strange in a user namespace, and all that is in a box is the box's.
	set("safe", "directory", "*")
	// Repacking would copy the whole history into the box.
	set("gc", "auto", "0")
	set("maintenance", "auto", "false")
	return out.format(), excludes
}

// harmless is the allowlist of settings that pass into a box. None takes free
// text or a path.
func harmless(s setting) bool {
	if s.hasSub {
		command, _, _ := strings.Cut(s.value, " ")
		return s.section == "filter" && s.sub == "lfs" && (s.key == "required" || filepath.Base(command) == "git-lfs")
	}
	switch s.section + "." + s.key {
	case "core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.symlinks", "core.ignorecase",
		"core.precomposeunicode", "core.quotepath", "core.whitespace", "core.abbrev", "core.commentchar",
		"core.checkstat", "core.trustctime", "init.defaultbranch", "commit.cleanup",
		"i18n.commitencoding", "i18n.logoutputencoding", "apply.whitespace",
		"status.showuntrackedfiles", "status.renames", "status.relativepaths", "status.short", "status.branch",
		"diff.algorithm", "diff.renames", "diff.renamelimit", "diff.ignoresubmodules",
		"merge.conflictstyle", "merge.ff", "merge.renames", "merge.renormalize", "pull.rebase", "pull.ff",
		"rebase.autosquash", "rebase.autostash", "push.default", "branch.autosetupmerge", "branch.autosetuprebase":
		return true
	}
	return false
}
