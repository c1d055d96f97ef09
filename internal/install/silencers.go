package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/view"
)

// layer is one settings file. One that cannot be read is empty.
type layer struct {
	path string
	node
}

// layers reads files, of which a later one outranks an earlier.
func layers(paths ...string) (list []layer) {
	for _, path := range paths {
		if f, err := read(path); err == nil {
			d, _ := parse(f.data)
			list = append(list, layer{path, d.root})
		}
	}
	return list
}

// setting returns the value in force, and its file.
func setting(list []layer, key ...string) (value, path string) {
	for _, l := range slices.Backward(list) {
		if n := l.get(key...); n.exists() {
			return n.text(), l.path
		}
	}
	return "", ""
}

// inProject places names in the project's root and in the working directory,
// since the harness may be started in either.
func (i *inspection) inProject(names ...string) (paths []string) {
	if i.site.Project == "" {
		return nil
	}
	for _, dir := range slices.Compact([]string{i.site.Project, i.site.Dir}) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// switchedOff reports a setting that has the value which turns hooks off.
func (i *inspection) switchedOff(list []layer, off string, key ...string) {
	if value, path := setting(list, key...); value == off {
		i.report(Silenced, "remove that setting", "%s sets %s to %s", path, strings.Join(key, "."), off)
	}
}

// listed reports each file in which a list has the item that turns the hook off.
func (i *inspection) listed(list []layer, item string, key ...string) {
	for _, l := range list {
		if slices.ContainsFunc(l.get(key...).items(), func(n node) bool { return n.text() == item }) {
			i.report(Silenced, "take it off that list", "%s lists %s in %s", l.path, item, strings.Join(key, "."))
		}
	}
}

// managedDir is for a harness whose administrator's settings are not in /etc on a Mac.
func (s Site) managedDir(usual, onMac string) string {
	if s.MacSupport != "" {
		return s.MacSupport + "/" + onMac
	}
	return s.Etc + "/" + usual
}

func truthy(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

func (i *inspection) variable(name string) {
	if truthy(i.site.Getenv(name)) {
		i.report(Silenced, "unset it", "%s is set, which turns hooks off", name)
	}
}

// plainJSON is for a harness that loads nothing of a file with more in it.
func (i *inspection) plainJSON(data []byte, unread string) {
	if !json.Valid(data) {
		i.report(Silenced, "make it plain JSON", "%s does not load %s, since it has %s", i.Harness, i.Path, unread)
	}
}

// startsAtRoot is for a harness that looks for a project's settings only where
// it is started.
func (i *inspection) startsAtRoot() {
	if i.Scope == Project && i.site.Dir != i.site.Project {
		i.report(Weakened, "start it in "+i.site.Project+", or install without --project", "%s does not read %s if it is started in this directory", i.Harness, i.Path)
	}
}

func (i *inspection) claude() {
	i.plainJSON(bytes.TrimPrefix(i.data, []byte(bom)), "a comment or a trailing comma")
	i.startsAtRoot()
	dir := i.site.managedDir("claude-code", "ClaudeCode")
	dropIns, _ := filepath.Glob(dir + "/managed-settings.d/*.json")
	managed := layers(append([]string{dir + "/managed-settings.json"}, dropIns...)...)
	all := slices.Concat(layers(i.userDir+"/settings.json"), layers(i.inProject(".claude/settings.json", ".claude/settings.local.json")...), managed)
	i.switchedOff(all, "true", "disableAllHooks")
	i.switchedOff(managed, "true", "allowManagedHooksOnly")
	const pluginsOnly = "strictPluginOnlyCustomization" // true, or a list of what it covers
	i.switchedOff(managed, "true", pluginsOnly)
	i.listed(managed, "hooks", pluginsOnly)
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		// Each file counts, since a project's is not always heeded on these.
		for _, l := range all {
			if value := l.get("env", name).text(); truthy(value) {
				i.switchedOff([]layer{l}, value, "env", name)
			}
		}
		i.variable(name)
	}
	i.variable("CLAUDE_CODE_RESTRICTED")
	if value, path := setting(all, "sandbox", "enabled"); value == "true" {
		i.ownSandbox("set sandbox.enabled to false in " + path)
	}
	for _, l := range all {
		rules := slices.Concat(l.get("permissions", "deny").items(), l.get("permissions", "ask").items())
		if i.Mode == "rewrite" && slices.ContainsFunc(rules, func(n node) bool { return strings.HasPrefix(n.text(), "Bash(") }) {
			i.report(Unruled, "write them as `exec` rules in cordon's configuration", "the Bash(...) rules in %s do not match a command that the hook has rewritten", l.path)
		}
	}
}

// ownSandbox is for a harness that would run the rewritten command in a sandbox.
func (i *inspection) ownSandbox(fix string) {
	if i.Mode == "rewrite" {
		i.report(Hindered, fix+", or "+i.again(" --mode tool"), "%s's own sandbox is on, and a command in it cannot reach cordon's box", i.Harness)
	}
}

func (i *inspection) codex() {
	i.plainJSON(i.data, "a comment, a trailing comma or a byte-order mark")
	userFile := i.userDir + "/config.toml"
	var user codexConfig
	var disabledBy, sandbox string
	for _, path := range slices.Concat([]string{i.site.Etc + "/codex/config.toml", userFile}, i.inProject(".codex/config.toml"), []string{i.site.Etc + "/codex/requirements.toml"}) {
		f, err := read(path)
		if err != nil {
			continue
		}
		c, _ := parseCodexConfig(f.data)
		sandbox = cmp.Or(c.Sandbox, sandbox)
		if path == userFile {
			user = c
		}
		if on := cmp.Or(c.Features.Hooks, c.Features.Former); isFalse(on) {
			disabledBy = path
		} else if on != nil {
			disabledBy = ""
		}
		if c.ManagedOnly && filepath.Base(path) == "requirements.toml" {
			i.report(Silenced, "remove that setting", "%s sets allow_managed_hooks_only to true", path)
		}
	}
	if disabledBy != "" {
		i.report(Silenced, "remove that setting", "%s sets features.hooks to false", disabledBy)
	}
	d, _ := parse(i.data)
	for _, at := range codexHooks().ours(d) {
		switch state := user.Hooks.State[at.trustKey(i.Path)]; {
		case isFalse(state.Enabled):
			i.report(Silenced, i.again(""), "%s has the hook switched off", userFile)
		case state.Hash != trustHash(codexHooks().group(at.hook)):
			i.report(Silenced, i.again("")+", or trust it under /hooks in Codex", "the hook is not trusted in %s, so Codex skips it without a word", userFile)
		}
	}
	root := cmp.Or(i.site.MainCheckout, i.site.Project)
	if i.Scope == Project && cmp.Or(user.Projects[i.site.Project].Trust, user.Projects[root].Trust) != "trusted" {
		i.report(Silenced, "start Codex here and trust the project, or install without --project", "Codex does not trust %s, so it reads none of its hooks", root)
	}
	if sandbox != "danger-full-access" {
		i.ownSandbox("start it with `--sandbox danger-full-access`, which also frees its file tools")
	}
}

func (i *inspection) gemini() {
	system := cmp.Or(i.site.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), i.site.managedDir("gemini-cli", "GeminiCli")+"/settings.json")
	defaults := cmp.Or(i.site.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Dir(system)+"/system-defaults.json")
	user := i.userDir + "/settings.json"
	all := layers(slices.Concat([]string{defaults, user}, i.inProject(".gemini/settings.json"), []string{system})...)
	i.startsAtRoot()
	i.switchedOff(all, "false", "hooksConfig", "enabled")
	i.listed(all, "cordon", "hooksConfig", "disabled")
	// In a folder that it does not trust, it skips the user's hooks too.
	const fix = "trust the folder with /permissions in Gemini CLI"
	asked, _ := setting(layers(defaults, user, system), "security", "folderTrust", "enabled")
	switch forced, level := i.site.Getenv("GEMINI_CLI_TRUST_WORKSPACE"), i.geminiTrust(); {
	case forced == "false" || i.site.Getenv("GEMINI_RESTRICTED_MODE") == "true":
		i.report(Silenced, "unset GEMINI_CLI_TRUST_WORKSPACE and GEMINI_RESTRICTED_MODE", "the environment has Gemini CLI trust no folder, and so run no hook")
	case forced == "true" || asked == "false" || i.site.Project == "":
	case level == "DO_NOT_TRUST":
		i.report(Silenced, fix, "Gemini CLI does not trust %s, and so runs no hook there", i.site.Dir)
	case level == "":
		i.report(Weakened, fix, "Gemini CLI runs no hook in %s until you trust that folder", i.site.Dir)
	}
}

// geminiTrust returns the longest rule that covers the working directory.
func (i *inspection) geminiTrust() (level string) {
	longest := -1
	for _, l := range layers(cmp.Or(i.site.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), i.userDir+"/trustedFolders.json")) {
		for _, m := range l.members() {
			rule, says := node{&m.Name}.text(), node{&m.Value}.text()
			dir := rule
			if says == "TRUST_PARENT" {
				dir = filepath.Dir(rule)
			}
			if dir, err := Follow(dir); err == nil && view.Within(i.site.Dir, dir) && len(rule) > longest {
				longest, level = len(rule), says
			}
		}
	}
	return level
}

func (i *inspection) opencode() {
	i.variable("OPENCODE_PURE")
	if i.Scope == Project {
		i.variable("OPENCODE_DISABLE_PROJECT_CONFIG")
	}
}

func (i *inspection) copilot() {
	i.plainJSON(i.data, "a comment, a trailing comma or a byte-order mark")
	own := layers(i.Path)
	if version, _ := setting(own, "version"); version != "" && version != "1" {
		i.report(Silenced, `set "version" to 1`, "%s does not load %s, since it is of another version", i.Harness, i.Path)
	}
	i.switchedOff(own, "true", "disableAllHooks")
	project := i.inProject(".claude/settings.json", ".claude/settings.local.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json")
	i.switchedOff(layers(append([]string{i.userDir + "/config.json", i.userDir + "/settings.json"}, project...)...), "true", "disableAllHooks")
	if i.Scope != Project {
		return
	}
	for _, l := range layers(i.userDir+"/config.json", i.userDir+"/settings.json") {
		if slices.ContainsFunc(l.get("trustedFolders").items(), func(n node) bool { return n.text() != "" && view.Within(i.site.Dir, n.text()) }) {
			return
		}
	}
	i.report(Weakened, "start Copilot CLI here and trust the folder, or install without --project", "Copilot CLI reads no hook of %s until you trust that folder", i.site.Project)
}
