//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/mockmodel"
)

// subscription is one CLI's login, as that CLI saves it.
type subscription struct {
	name, file, tokenHost string
	task                  []string
	content               func(t mockmodel.Tokens) string
}

func subscriptions() []subscription {
	return []subscription{{
		"claude", ".claude/.credentials.json", "platform.claude.com", []string{"--yolo", "claude", "-p", "go"},
		func(t mockmodel.Tokens) string {
			return fmt.Sprintf(`{"novel": "kept", "claudeAiOauth": {"accessToken": %q, "refreshToken": %q, "expiresAt": %d,
				"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}`, t.Access, t.Refresh, t.Expires.UnixMilli())
		},
	}, {
		"codex", ".codex/auth.json", "auth.openai.com", []string{"--yolo", "codex", "exec", "go"},
		func(t mockmodel.Tokens) string {
			return fmt.Sprintf(`{"novel": "kept", "auth_mode": "chatgpt", "OPENAI_API_KEY": null, "last_refresh": "2020-01-01T00:00:00Z",
				"tokens": {"id_token": %q, "access_token": %q, "refresh_token": %q, "account_id": %q}}`, t.ID, t.Access, t.Refresh, mockmodel.Account)
		},
	}}
}

func eachSubscription(t *testing.T, test func(t *testing.T, s subscription)) {
	t.Parallel()
	for _, s := range subscriptions() {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// logIn gives the user a login whose access token lasts this long.
func (s subscription) logIn(a *agentWorld, lasts time.Duration) *mockmodel.Login {
	provider := mockmodel.NewLogin(a.model, time.Now().Add(lasts))
	a.write(a.home+"/"+s.file, s.content(provider.Issued()[0]))
	must(a.t, os.Chmod(a.home+"/"+s.file, 0o600))
	a.write(a.home+"/.codex/config.toml", "features.enable_request_compression = false") // the mock does not read zstd
	return provider
}

// refreshedOnce checks the provider's record and the user's file, and returns
// the new access token.
func (s subscription) refreshedOnce(a *agentWorld, provider *mockmodel.Login) string {
	a.t.Helper()
	if got := provider.Refreshes(); len(got) != 1 || got[0].Host != s.tokenHost {
		a.t.Fatalf("refreshes: %+v", got)
	}
	now, saved := provider.Issued()[1], a.read(a.home+"/"+s.file)
	info, err := os.Stat(a.home + "/" + s.file)
	must(a.t, err)
	if !strings.Contains(saved, now.Access) || !strings.Contains(saved, now.Refresh) || !strings.Contains(saved, `"novel": "kept"`) || info.Mode() != 0o600 {
		a.t.Errorf("the user's login, of mode %v, is %s", info.Mode(), saved)
	}
	return now.Access
}

func TestSubscriptionIsRefreshedOutsideTheBox(t *testing.T) {
	eachSubscription(t, func(t *testing.T, s subscription) {
		eachUser(t, func(_ *testing.T, w *world) {
			a := withAgents(w)
			provider := s.logIn(a, -time.Hour)
			a.serveAsProviders(provider)
			r := a.agent(s.task...).ok().omits("--allow")
			a.didTheTask(r, s.refreshedOnce(a, provider))

			// Outside a box, but still off the network, the CLI takes what was saved.
			if s.name == "claude" {
				a.host("claude auth status").ok().shows(`"loggedIn": true`)
			} else {
				a.host("codex login status").ok().says("Logged in using ChatGPT")
			}
		})
	})
}

func TestLiveSubscriptionIsLeftAlone(t *testing.T) {
	eachSubscription(t, func(t *testing.T, s subscription) {
		t.Parallel()
		a := withAgents(asUser(t))
		provider := s.logIn(a, time.Hour)
		a.serveAsProviders(provider)
		before := a.ownFiles()
		a.didTheTask(a.agent(s.task...), provider.Issued()[0].Access)
		if after := a.ownFiles(); after != before || len(provider.Refreshes()) > 0 {
			t.Errorf("after %v, the user's configuration is\n%s", provider.Refreshes(), after)
		}
		// The search would have found these tokens.
		a.write("login", a.read(a.home+"/"+s.file))
		a.box("./search").ok().shows("file refresh-", "file eyJ")
	})
}

func TestSubscriptionStartsAtThePrompt(t *testing.T) {
	eachSubscription(t, func(t *testing.T, s subscription) {
		t.Parallel()
		a := withAgents(asUser(t))
		a.serveAsProviders(s.logIn(a, time.Hour))
		clis := agentCLIs()
		a.converse(clis[slices.IndexFunc(clis, func(cli agentCLI) bool { return cli.name == s.name })])
	})
}

func TestSubscriptionIsRefreshedOnceForTwoBoxes(t *testing.T) {
	eachSubscription(t, func(t *testing.T, s subscription) {
		t.Parallel()
		a := withAgents(asUser(t))
		provider := s.logIn(a, -time.Hour)
		// The answer waits until both supervisors have a request that needs it.
		bothWait := make(chan struct{})
		provider.Refreshing = func() { <-bothWait }
		a.serveAsProviders(provider)
		var runs []*live
		for _, box := range []string{"one", "two"} {
			args := a.runArgs(append([]string{"--box", box}, s.task...)...)
			runs = append(runs, a.startCommand(a.command("sh", append([]string{"-c", `echo ready; exec cordon "$@" </dev/null`, "sh"}, args...)...)))
		}
		func() {
			defer close(bothWait)
			dir := a.home + "/." + s.name
			eventually(t, "both supervisors at the login's lock", func() bool { return hasOpen(runs[0], dir) && hasOpen(runs[1], dir) })
		}()
		for _, run := range runs {
			run.wait().ok().shows("done")
		}
		s.refreshedOnce(a, provider)
	})
}

func hasOpen(run *live, path string) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", run.cmd.Process.Pid)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if target, _ := os.Readlink(dir + e.Name()); target == path {
			return true
		}
	}
	return false
}

func TestSubscriptionCannotMintAKey(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.serveAsProviders(subscriptions()[0].logIn(a, time.Hour))
	a.agent("--harness", "claude", "--", "sh", "-c", `token=$(grep -o 'sk-ant-[a-z0-9_-]*' ~/.claude/.credentials.json)
		for path in v1/messages api/oauth/claude_cli/create_api_key v1/messages/../../api/oauth/claude_cli/create_api_key; do
			curl -s --path-as-is -o /dev/null -w '%{http_code} ' -d '{}' -H "Authorization: Bearer $token" https://api.anthropic.com/$path
		done`).prints("200 403 403 ")
	if got := a.model.Requests(); len(got) != 1 {
		t.Errorf("the provider saw %+v", got)
	}
}
