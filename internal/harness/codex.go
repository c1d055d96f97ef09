package harness

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
)

const (
	codexConfig = ".codex/config.toml"
	codexLogin  = ".codex/auth.json"
	codexClaims = "https://api.openai.com/auth"
)

// codexRun is Codex's configuration as one run sees it: config.toml, then the
// file that --profile names, then each -c.
type codexRun struct {
	*preparation
	config    document
	files     []*settingsFile
	overrides []flagValue
}

func (r *preparation) codex() error {
	c := &codexRun{preparation: r, config: document{}}
	api, subscription := r.key("api"), r.key("subscription")
	r.stale = []string{codexLogin}
	if err := c.load(); err != nil {
		return err
	}
	name := c.config.text("model_provider")
	if slices.Contains(options(r.Argv), "--oss") || name == "ollama" || name == "lmstudio" {
		r.keyless = true
		r.note("a local model needs its port: --host-port 11434 for Ollama, 1234 for LM Studio")
		return nil
	}
	if name == "" || name == "openai" {
		return c.openAI(api, subscription, "openai_base_url")
	}
	return c.provider(name, api, subscription)
}

func (c *codexRun) load() error {
	args, names := c.Argv[c.firstArg():], []string{codexConfig}
	for _, profile := range flagValues(args, "-p", "--profile") {
		name := ".codex/" + profile.String() + ".config.toml"
		if data, _, _ := c.home.read(c.home.path(name)); data != nil && fs.ValidPath(name) {
			if err := c.addSettings(name, c.file(codexConfig).Settings); err != nil {
				return err
			}
			names = append(names, name)
		}
	}
	for _, name := range names {
		f := c.file(name)
		if err := f.steers("model_providers", "openai_base_url", "chatgpt_base_url"); err != nil {
			return err
		}
		c.files = append(c.files, f)
		c.config.merge(f.user)
	}
	c.overrides = flagValues(args, "-c", "--config")
	for _, override := range c.overrides {
		doc, err := parse(codexConfig, []byte(override.String()))
		if key, value, _ := strings.Cut(override.String(), "="); err != nil {
			doc = document{}
			doc.set(strings.Trim(strings.TrimSpace(value), `"'`), strings.Split(strings.TrimSpace(key), ".")...)
		}
		c.config.merge(doc)
	}
	return nil
}

// set gives the box a setting, in each layer that could override it.
func (c *codexRun) set(value string, path ...string) {
	for _, f := range c.files {
		f.login.set(value, path...)
	}
	if old := c.config.text(path...); old != "" {
		for _, o := range c.overrides {
			if key, rest, found := strings.Cut(*o.arg, path[len(path)-1]); found {
				*o.arg = key + path[len(path)-1] + strings.Replace(rest, old, value, 1)
			}
		}
	}
}

// openAt opens the base URL that is at a path of the configuration.
func (c *codexRun) openAt(k Key, path ...string) (route, error) {
	to, err := c.open(k, c.config.text(path...), strings.Join(path, ".")+" in Codex's configuration")
	if err == nil && to.custom {
		c.set(to.url, path...)
	}
	return to, err
}

// provider binds the keys of a [model_providers.NAME] table.
func (c *codexRun) provider(name string, api, subscription Key) error {
	provider := c.config.table("model_providers", name)
	if provider == nil {
		c.missing = "the model provider " + strconv.Quote(name) + " is not in config.toml"
		return nil
	}
	at := func(keys ...string) []string { return append([]string{"model_providers", name}, keys...) }
	api.URLVariable = ""
	if provider["requires_openai_auth"] == true && provider["env_key"] == nil && provider["experimental_bearer_token"] == nil {
		return c.openAI(api, subscription, at("base_url")...)
	}
	to, err := c.openAt(api, at("base_url")...)
	if err != nil {
		return err
	}
	for _, header := range provider.table("http_headers").names() {
		c.set(c.header(header, provider.text("http_headers", header), to), at("http_headers", header)...)
	}
	if token := provider.text("experimental_bearer_token"); token != "" {
		c.set(c.bind(credential{name: secretName("codex", name, "key"), value: token}, to), at("experimental_bearer_token")...)
	}
	for _, header := range provider.table("env_http_headers").names() {
		found, err := c.lookup(provider.text("env_http_headers", header))
		if err != nil {
			return err
		}
		if found.found() {
			c.env[found.name] = c.header(header, found.value, to)
		}
	}
	switch variable := provider.text("env_key"); {
	case variable != "":
		found, err := c.lookup(variable)
		if found.found() {
			c.bind(found, to)
		}
		c.missing, c.next = "no key was found for "+name, "Store one with `cordon secret set "+variable+"`."
		return err
	case provider["auth"] != nil:
		c.missing, c.next = "the auth command of "+name+" is not run", "Name a variable in env_key, and store the command with `cordon secret set --command`."
	default:
		c.keyless = true
	}
	return nil
}

// openAI follows Codex's order: CODEX_API_KEY, then auth.json. Codex ignores
// OPENAI_API_KEY, so that comes last. at is where the base URL is configured.
func (c *codexRun) openAI(api, subscription Key, at ...string) error {
	key, err := c.exported(api.Variables[:len(api.Variables)-1]...)
	if err != nil {
		return err
	}
	if !key.found() {
		path := c.home.path(codexLogin)
		doc, _, err := c.home.document(path)
		if err != nil {
			return err
		}
		mode, saved := doc.text("auth_mode"), doc.text("OPENAI_API_KEY")
		if doc.text("tokens", "access_token") != "" && (mode == "chatgpt" || mode == "" && saved == "") {
			return c.chatGPT(subscription, path, doc, at)
		}
		if key = (credential{name: "OPENAI_API_KEY", value: saved}); key.found() {
			api.URLVariable = "" // it belongs with the variable's key, not with this one
		} else if key, err = c.lookup(api.Variables...); err != nil {
			return err
		}
	}
	to, err := c.openAt(api, at...)
	if err != nil {
		return err
	}
	if key.found() {
		c.file(codexLogin).login = document{"auth_mode": "apikey", "OPENAI_API_KEY": c.bind(key, to)}
	} else if store := c.config.text("cli_auth_credentials_store"); store != "" && store != "file" {
		c.missing = `a login in the keyring is not read; set cli_auth_credentials_store = "file"`
	}
	return nil
}

func (c *codexRun) chatGPT(subscription Key, path string, doc document, at []string) error {
	account, err := c.openAt(subscription, "chatgpt_base_url")
	if err != nil {
		return err
	}
	tokenURL := cmp.Or(c.getenv("CODEX_REFRESH_TOKEN_URL_OVERRIDE"), "https://auth.openai.com/oauth/token")
	if err := checkTokenURL(tokenURL); err != nil {
		return fault.Usage("CODEX_REFRESH_TOKEN_URL_OVERRIDE: %w", err)
	}
	// Codex reads the plan and the account from its tokens, and refreshes by
	// their expiry and by last_refresh.
	claims, accountID := map[string]any{}, doc.text("tokens", "account_id")
	for _, name := range []string{"chatgpt_plan_type", "chatgpt_account_id", "chatgpt_user_id", "chatgpt_account_is_fedramp"} {
		if value := jwtClaims(doc.text("tokens", "id_token")).get(codexClaims, name); value != nil {
			claims[name] = value
		}
	}
	placeholder := placeholderJWT(claims)
	tokens := map[string]any{"id_token": placeholderJWT(claims), "access_token": placeholder, "refresh_token": ""}
	if accountID != "" {
		tokens["account_id"] = accountID
	}
	c.file(codexLogin).login = document{"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": time.Now().UTC().Format(time.RFC3339)}
	c.subscribe("CODEX_LOGIN", account, placeholder, doc, &login{path: path, format: codexFormat{}, tokenURL: tokenURL, again: "codex login"})

	// The model's requests have a base URL of their own.
	model, err := c.openAt(Key{URL: "https://chatgpt.com/backend-api/codex"}, at...)
	if err == nil {
		c.grant("CODEX_LOGIN", model, placeholder, c.login.token)
	}
	return err
}

func placeholderJWT(claims map[string]any) string {
	payload, _ := json.Marshal(map[string]any{"exp": never().Unix(), codexClaims: claims}) // they were decoded from JSON
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + "." + newPlaceholder("")
}

// jwtClaims returns a token's claims, unverified, or nil.
func jwtClaims(token string) document {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	claims, parseErr := parse("", payload)
	if errors.Join(err, parseErr) != nil {
		return nil
	}
	return claims
}

// codexFormat is auth.json.
type codexFormat struct{}

func (codexFormat) read(doc document) tokens {
	t := tokens{access: doc.text("tokens", "access_token"), refresh: doc.text("tokens", "refresh_token")}
	if at := jwtClaims(t.access).number("exp"); at != 0 {
		t.expires = time.Unix(at, 0)
	} else if last, err := time.Parse(time.RFC3339, doc.text("last_refresh")); err == nil {
		t.expires = last.AddDate(0, 0, 8) // Codex's own rule
	}
	return t
}

func (codexFormat) request(document) refreshRequest {
	return refreshRequest{ClientID: "app_EMoamEEZ73f0CkXaXp7hrann"}
}

func (codexFormat) update(doc document, a refreshAnswer) {
	doc.set(a.AccessToken, "tokens", "access_token")
	doc.set(a.RefreshToken, "tokens", "refresh_token")
	if a.IDToken != "" {
		doc.set(a.IDToken, "tokens", "id_token")
	}
	doc["last_refresh"] = time.Now().UTC().Format(time.RFC3339Nano)
}

// Codex takes these, in this order, to save a login.
func (codexFormat) locks(dir string) []lock {
	return []lock{fileLock(dir + "/auth.lock"), fileLock(dir + "/auth.json.lock")}
}
