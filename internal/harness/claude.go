package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	claudeSettings = ".claude/settings.json"
	claudeState    = ".claude.json"
	claudeLogin    = ".claude/.credentials.json"
	claudeAccount  = "claudeAiOauth"
)

// claude follows Claude Code's order: a token or key in the environment, the
// key helper, a token from `claude setup-token`, a Console key, a subscription.
func (r *preparation) claude() error {
	settings, state := r.file(claudeSettings), r.file(claudeState)
	api, subscription := r.key("api"), r.key("subscription")
	for _, name := range settings.user.table("env").names() {
		if value := settings.user.get("env", name); value != nil {
			r.over[name] = fmt.Sprint(value)
		}
	}
	if err := settings.steers("env." + api.URLVariable); err != nil {
		return err
	}
	r.stale = []string{claudeLogin}
	for _, cloud := range []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		if value := r.getenv(cloud); value != "" && value != "0" && value != "false" {
			r.missing = cloud + " is set, and a cloud provider's login cannot be kept outside the box"
			return nil
		}
	}
	to, err := r.open(api, "", "")
	if err != nil {
		return err
	}
	r.claudeHeaders(to)
	account := to
	if !to.custom {
		// A proxy gets the model's requests alone.
		account.paths = slices.Concat(to.paths, subscription.Paths)
	}

	found, err := r.claudeKeys(r.exported, api.Variables, to, true)
	if found || err != nil {
		return err
	}
	if settings.user.text("apiKeyHelper") != "" {
		r.missing = "apiKeyHelper is not run, but `cordon secret set --command` can run the same line"
	} else if found, err = r.claudeSaved(state, subscription, account); found || err != nil {
		return err
	}
	if found, err = r.claudeKeys(r.lookup, subscription.Variables, account, false); found || err != nil {
		return err
	}
	_, err = r.claudeKeys(r.lookup, api.Variables, to, false)
	return err
}

// claudeKeys binds the first of the variables that has a value. With asked, it
// passes over a key that the user has told Claude Code not to use.
func (r *preparation) claudeKeys(find func(...string) (credential, error), variables []string, to route, asked bool) (bool, error) {
	c, err := find(variables...)
	if !c.found() {
		return false, err
	}
	state := r.file(claudeState)
	headless := slices.ContainsFunc(options(r.Argv), func(arg string) bool { return arg == "-p" || arg == "--print" })
	if asked && !headless && slices.Contains(state.user.texts("customApiKeyResponses", "rejected"), claudeKeyID(c.value)) {
		return false, nil
	}
	r.bindClaudeKey(c, to)
	return true, nil
}

func (r *preparation) bindClaudeKey(c credential, to route) {
	r.file(claudeState).login["customApiKeyResponses"] = map[string]any{
		"approved": []string{claudeKeyID(r.bind(c, to))}, "rejected": []string{},
	}
}

// claudeKeyID is how Claude Code remembers its question about a key.
func claudeKeyID(key string) string { return key[max(len(key)-20, 0):] }

// claudeSaved binds a login that Claude Code itself has made.
func (r *preparation) claudeSaved(state *settingsFile, subscription Key, to route) (bool, error) {
	if found, err := r.claudeKeys(r.exported, subscription.Variables, to, false); found || err != nil {
		return found, err
	}
	if key := state.user.text("primaryApiKey"); key != "" {
		r.bindClaudeKey(credential{"ANTHROPIC_API_KEY", key, true}, to)
		return true, nil
	}
	path := r.home.path(claudeLogin)
	doc, _, err := r.home.document(path)
	account := doc.table(claudeAccount)
	if account.text("accessToken") == "" {
		return false, err
	}
	placeholder := newPlaceholder("sk-ant-oat01-")
	r.subscribe("CLAUDE_LOGIN", to, placeholder, doc, &login{
		path: path, format: claudeFormat{}, tokenURL: "https://platform.claude.com/v1/oauth/token", again: "claude auth login",
	})
	// With no refresh token and a distant expiry, it never tries to refresh.
	inBox := map[string]any{"accessToken": placeholder, "refreshToken": nil, "expiresAt": never().UnixMilli()}
	for _, key := range []string{"scopes", "subscriptionType", "rateLimitTier"} {
		inBox[key] = account[key]
	}
	r.file(claudeLogin).login[claudeAccount] = inBox
	return true, nil
}

func (r *preparation) claudeHeaders(to route) {
	const variable = "ANTHROPIC_CUSTOM_HEADERS"
	var lines []string
	for line := range strings.Lines(r.getenv(variable)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			name = strings.TrimSpace(name)
			lines = append(lines, name+": "+r.header(name, strings.TrimSpace(value), to))
		}
	}
	if len(lines) > 0 {
		r.env[variable] = strings.Join(lines, "\n")
	}
}

// claudeFormat is .credentials.json.
type claudeFormat struct{}

func (claudeFormat) read(doc document) tokens {
	account := doc.table(claudeAccount)
	t := tokens{access: account.text("accessToken"), refresh: account.text("refreshToken")}
	if at := account.number("expiresAt"); at != 0 {
		t.expires = time.UnixMilli(at)
	}
	return t
}

func (claudeFormat) request(doc document) refreshRequest {
	account := doc.table(claudeAccount)
	return refreshRequest{
		ClientID: cmp.Or(account.text("clientId"), "9d1c250a-e61b-44d9-88ed-5944d1962f5e"),
		Scope:    strings.Join(account.texts("scopes"), " "),
	}
}

func (claudeFormat) update(doc document, a refreshAnswer) {
	expires := time.Now().Add(time.Duration(cmp.Or(a.ExpiresIn, 3600)) * time.Second)
	doc.set(a.AccessToken, claudeAccount, "accessToken")
	doc.set(a.RefreshToken, claudeAccount, "refreshToken")
	doc.set(json.Number(fmt.Sprint(expires.UnixMilli())), claudeAccount, "expiresAt")
}

// Claude Code holds the first two while it refreshes, and the last while it
// saves. Older versions know only the second.
func (claudeFormat) locks(dir string) []lock {
	return []lock{dirLock(dir + "/.oauth_refresh.lock"), dirLock(dir + ".lock"), dirLock(dir + "/.storage-write.lock")}
}
