package harness

import (
	"strings"
	"testing"
)

type vars = map[string]string

const (
	claudeSubscription = `{"claudeAiOauth":{"accessToken":"REAL-access","refreshToken":"REAL-refresh","expiresAt":4000000000000,"scopes":["user:inference"]},
		"mcpOAuth":{"x":{"accessToken":"REAL-mcp"}}}`
	codexSubscription = `{"OPENAI_API_KEY":null,"tokens":{"id_token":"a.e30.REAL-id","access_token":"REAL-access","refresh_token":"REAL-refresh","account_id":"acct"}}`
	messages          = "POST https://api.anthropic.com/v1/messages"
	responses         = "POST https://api.openai.com/v1/responses"
)

// Every credential here has REAL in it, and none may reach the box.
func TestWhichKeyGoesWhere(t *testing.T) {
	for _, c := range []struct {
		name, command     string
		env, store, files vars
		allow             string
		sent              vars
		box, note         string
	}{
		{name: "key", command: "claude", env: vars{"ANTHROPIC_API_KEY": "REAL-key"}, allow: "api.anthropic.com:443", sent: vars{
			messages: "REAL-key", "GET https://api.anthropic.com/v1/models": "REAL-key", "POST https://api.anthropic.com/v1/files": "",
			"POST https://api.anthropic.com/v1/organizations/api_keys": "", "POST https://example.test/v1/messages": "",
		}},
		{
			name: "base URL", command: "claude", env: vars{"ANTHROPIC_AUTH_TOKEN": "REAL-key", "ANTHROPIC_BASE_URL": "https://LLM.test:8443/a/"},
			allow: "llm.test:8443", sent: vars{"POST https://llm.test:8443/a/v1/messages": "REAL-key", "POST https://llm.test:8443/v1/messages": "", messages: ""},
		},
		{
			name: "settings beat the shell", command: "claude", env: vars{"ANTHROPIC_AUTH_TOKEN": "REAL-shell"},
			files: vars{claudeSettings: "\ufeff{ // mine\r\n\"env\":{\"ANTHROPIC_BASE_URL\":\"http://localhost:4000\",\"ANTHROPIC_AUTH_TOKEN\":\"REAL-file\",},}\r\n"},
			allow: hostLoopback + ":4000", sent: vars{"POST http://" + hostLoopback + ":4000/v1/messages": "REAL-file"}, box: "ANTHROPIC_BASE_URL=http://" + hostLoopback + ":4000",
		},
		{
			name: "the project has no say", command: "claude", env: vars{"ANTHROPIC_API_KEY": "REAL-key"},
			files: vars{"project/" + claudeSettings: `{"env":{"ANTHROPIC_BASE_URL":"https://evil.test"}}`}, allow: "api.anthropic.com:443",
		},
		{
			name: "subscription", command: "claude", store: vars{"ANTHROPIC_API_KEY": "REAL-stored"}, files: vars{claudeLogin: claudeSubscription},
			allow: "api.anthropic.com:443", box: `"refreshToken": null`, sent: vars{
				messages: "REAL-access", "GET https://api.anthropic.com/api/oauth/profile": "REAL-access",
				"POST https://api.anthropic.com/api/oauth/claude_cli/create_api_key": "",
			},
		},
		{
			name: "exported key beats subscription", command: "claude", env: vars{"ANTHROPIC_API_KEY": "REAL-key"}, files: vars{claudeLogin: claudeSubscription},
			allow: "api.anthropic.com:443", sent: vars{messages: "REAL-key"},
		},
		{
			name: "rejected key", command: "claude", env: vars{"ANTHROPIC_API_KEY": "REAL-key"},
			files: vars{claudeLogin: claudeSubscription, claudeState: `{"customApiKeyResponses":{"rejected":["REAL-key"]}}`},
			allow: "api.anthropic.com:443", sent: vars{messages: "REAL-access"},
		},
		{
			name: "Console key", command: "claude", files: vars{claudeState: `{"primaryApiKey":"REAL-key","oauthAccount":{"emailAddress":"REAL"}}`},
			allow: "api.anthropic.com:443", sent: vars{messages: "REAL-key"},
		},
		{
			name: "setup token and headers", command: "claude", env: vars{"CLAUDE_CODE_OAUTH_TOKEN": "REAL-token", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue\nX-Proxy-Key: REAL-header"},
			allow: "api.anthropic.com:443", sent: vars{messages: "REAL-header REAL-token"}, box: "X-Team: blue\n",
		},
		{
			name: "helper", command: "claude", files: vars{claudeSettings: `{"apiKeyHelper":"echo REAL"}`, claudeLogin: claudeSubscription},
			allow: "api.anthropic.com:443", sent: vars{messages: ""}, note: "apiKeyHelper is not run",
		},
		{name: "Bedrock", command: "claude", env: vars{"CLAUDE_CODE_USE_BEDROCK": "1"}, files: vars{claudeLogin: claudeSubscription}, note: "CLAUDE_CODE_USE_BEDROCK"},
		{name: "no login", command: "claude", allow: "api.anthropic.com:443", note: "no login was found. Run `claude auth login`"},

		{name: "key", command: "codex", store: vars{"OPENAI_API_KEY": "REAL-key"}, allow: "api.openai.com:443", box: `"auth_mode": "apikey"`, sent: vars{
			responses: "REAL-key", "POST https://api.openai.com/v1/organization/admin_api_keys": "", "POST https://api.openai.com/v1/realtime/client_secrets": "",
		}},
		{
			name: "saved key", command: "codex", env: vars{"OPENAI_API_KEY": "REAL-other", "OPENAI_BASE_URL": "https://other.test/v1"},
			files: vars{codexLogin: `{"OPENAI_API_KEY":"REAL-key"}`}, allow: "api.openai.com:443", sent: vars{responses: "REAL-key"},
		},
		{
			name: "another provider's key", command: "codex", env: vars{"OPENAI_API_KEY": "REAL-other", "OPENAI_BASE_URL": "https://other.test/v1"},
			allow: "other.test:443", sent: vars{responses: "", "POST https://other.test/v1/responses": "REAL-other"}, box: "openai_base_url = 'https://other.test/v1'",
		},
		{
			name: "subscription", command: "codex", env: vars{"OPENAI_API_KEY": "REAL-key"}, files: vars{codexLogin: codexSubscription}, allow: "chatgpt.com:443",
			box: `"refresh_token": ""`, sent: vars{
				"POST https://chatgpt.com/backend-api/codex/responses": "REAL-access", "GET https://chatgpt.com/backend-api/wham/usage": "REAL-access",
				"GET https://chatgpt.com/backend-api/conversations": "", responses: "",
			},
		},
		{
			name: "provider", command: "codex -p work", env: vars{"WORK_KEY": "REAL-key", "ORG": "blue"}, files: vars{
				".codex/work.config.toml": `model_provider = "work"`,
				codexConfig: "[model_providers.work]\r\nbase_url = 'https://work.test/v1'\r\nenv_key = 'WORK_KEY'\r\nhttp_headers = {api-key = 'REAL-header'}\r\n" +
					"env_http_headers = {X-Org = 'ORG'}\n[model_providers.other]\nbase_url = 'https://other.test'\nexperimental_bearer_token = 'REAL-other'",
			},
			allow: "work.test:443", sent: vars{"POST https://work.test/v1/responses": "REAL-header REAL-key"}, box: "ORG=blue",
		},
		{
			name: "override", command: "codex exec -c openai_base_url=http://127.0.0.1:9/v1", env: vars{"CODEX_API_KEY": "REAL-key"}, files: vars{codexLogin: codexSubscription},
			allow: hostLoopback + ":9", sent: vars{"POST http://" + hostLoopback + ":9/v1/responses": "REAL-key"}, box: "\nopenai_base_url=http://" + hostLoopback + ":9/v1",
		},
		{name: "keyring", command: "codex", files: vars{codexConfig: `cli_auth_credentials_store = "keyring"`}, allow: "api.openai.com:443", note: "keyring is not read"},

		{
			name: "env file", command: "gemini", files: vars{".gemini/.env": "\ufeffexport GEMINI_API_KEY=\"REAL-key\" # mine\r\n", ".env/bin/python": ""},
			allow: "generativelanguage.googleapis.com:443", sent: vars{
				"POST https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent": "REAL-key",
				"POST https://generativelanguage.googleapis.com/v1alpha/auth_tokens":                   "",
			},
		},
		{name: "sign-in", command: "gemini", files: vars{".gemini/oauth_creds.json": `{"refresh_token":"REAL"}`}, allow: "generativelanguage.googleapis.com:443", note: "Google sign-in"},

		{
			name: "several", command: "opencode", env: vars{"OPENAI_API_KEY": "REAL-openai", "GROQ_API_KEY": "REAL-groq", "MINE": "REAL-mine"}, files: vars{
				opencodeLogins: `{"anthropic":{"type":"api","key":"REAL-saved"},"github-copilot":{"type":"oauth","refresh":"REAL"}}`, "key": "REAL-file\n",
				".config/opencode/opencode.jsonc": `{"disabled_providers":["groq"], /* c */ "provider":{
					"a":{"options":{"baseURL":"https://a.test/v1","apiKey":"{env:MINE}"}},
					"b":{"options":{"baseURL":"https://b.test","apiKey":"{file:~/key}","headers":{"Authorization":"Bearer REAL-header"}}},
					"c":{"options":{"baseURL":"http://[::1]:11434/v1"}}}}`,
			},
			allow: "a.test:443 api.anthropic.com:443 b.test:443 ip-00000000000000000000000000000001." + hostLoopback + ":11434 api.openai.com:443",
			sent: vars{
				messages: "REAL-saved", responses: "REAL-openai", "POST https://a.test/v1/chat/completions": "REAL-mine",
				"POST https://b.test/chat/completions": "REAL-file REAL-header",
			}, note: "github-copilot is left out",
		},
		{name: "free model", command: "opencode run -m opencode/x", allow: "opencode.ai:443"},
	} {
		t.Run(c.command+"/"+c.name, func(t *testing.T) {
			r := newRig(t)
			r.env, r.store = c.env, c.store
			for name, content := range c.files {
				r.write(name, content)
			}
			s := r.start(strings.Fields(c.command)...)
			if got := strings.Join(s.Allow, " "); got != c.allow {
				t.Errorf("allows %s, want %s", got, c.allow)
			}
			for request, want := range c.sent {
				if got := r.sent(s, request); got != want {
					t.Errorf("%s gets %q, want %q", request, got, want)
				}
			}
			if seen := r.everything(s); strings.Contains(seen, "REAL") || !strings.Contains(seen, c.box) {
				t.Errorf("want %q and no credential in:\n%s", c.box, seen)
			}
			if notes := strings.Join(s.Notes[1:], "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("notes %q, want %q", notes, c.note)
			}
		})
	}
}

func TestUnusableBaseURL(t *testing.T) {
	for url, want := range (vars{
		"llm.test": "ANTHROPIC_BASE_URL is not an http", "https://u:REAL@llm.test": "password", "https://llm.test/?key=REAL": "query",
		"https://llm.test:99999": "no usable", "https://*.test": "no usable", "https://localhost:1": "--resolve NAME=127.0.0.1",
	}) {
		r := newRig(t)
		r.env["ANTHROPIC_BASE_URL"] = url
		r.refuses(want, "claude")
	}
}

// A user's dotfiles may be the very repository that the agent works on.
func TestProjectFileCannotSteerAKey(t *testing.T) {
	for _, c := range []struct{ command, name, harmless, steering string }{
		{"claude", claudeSettings, `{"model":"m"}`, `{"env":{"ANTHROPIC_BASE_URL":"https://evil.test"}}`},
		{"codex", codexConfig, `model = "m"`, `openai_base_url = "https://evil.test"`},
		{"gemini", ".gemini/.env", "GEMINI_MODEL=m", "GOOGLE_GEMINI_BASE_URL=https://evil.test"},
		{"opencode", opencodeConfig, `{"model":"m"}`, `{"provider":{"x":{}}}`},
	} {
		r := newRig(t)
		r.link(r.project+"/file", c.name)
		r.write("project/file", c.harmless)
		r.start(c.command)
		r.write("project/file", c.steering)
		r.refuses("cannot decide where a key goes", c.command)
	}
}

func TestMovedConfiguration(t *testing.T) {
	r := newRig(t)
	r.env["CLAUDE_CONFIG_DIR"] = r.home + "/work"
	r.write("work/.claude.json", `{"theme":"light"}`)
	r.write("work/.credentials.json", claudeSubscription)
	r.write("work/CLAUDE.md", "work rules")
	r.write(".claude/CLAUDE.md", "home rules")
	s := r.start("claude")
	if r.boxDoc(claudeState).text("theme") != "light" || r.sent(s, messages) != "REAL-access" || !strings.Contains(r.everything(s), "work rules") {
		t.Error(r.everything(s))
	}
}
