package install

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTrustHashIsTheOneThatCodexReports(t *testing.T) {
	// From hooks/list of `codex app-server` 0.177.3.
	const want = "sha256:bc767ac79cd55c9d1d26b8ca73af57ce5e6ea819a23f52307633a80a1cf49721"
	if got := trustHash(group{"Bash", []handler{{Command: "a >&2 é", Timeout: 86400}}}); got != want {
		t.Errorf("got %s", got)
	}
}

// trustRoundTrip returns false if the configuration is refused.
func trustRoundTrip(t failer, config []byte) bool {
	const path = `/home/a "b"/.codex/hooks.json`
	hooks, _ := codexHooks().add(nil, Hook{Program: "/c"}, new(scaffold))
	trusted, err := retrust(config, path, nil, hooks)
	if err != nil {
		return false
	}
	if c, _ := parseCodexConfig(trusted); !bytes.HasPrefix(trusted, config) || c.Hooks.State[path+":pre_tool_use:0:0"].Hash == "" {
		t.Fatalf("%q became %q", config, trusted)
	}
	if after, err := retrust(trusted, path, hooks, nil); err != nil || !bytes.Equal(after, config) {
		t.Fatalf("%q became %q, and then %q (%v)", config, trusted, after, err)
	}
	return true
}

func TestAnyConfigurationComesBackByteForByte(t *testing.T) {
	lines := []string{
		"", " ", "# mine", "model = 'm' # why", "[features]", "[hooks.state.other]\ntrusted_hash = 'x'", "[[hooks.Stop]]",
		"text = '''\n[hooks.state.\"/home/a \\\"b\\\"/.codex/hooks.json:pre_tool_use:0:0\"]\n'''",
	}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
		eol := pick("\n", "\r\n")
		some := rapid.Permutation(lines).Draw(t, "")[:rapid.IntRange(0, len(lines)).Draw(t, "")]
		if config := pick("", bom) + strings.Join(some, eol) + pick("", eol, eol+eol); !trustRoundTrip(t, []byte(config)) {
			t.Fatalf("%q was refused", config)
		}
	})
}

func FuzzCodexConfig(f *testing.F) {
	for _, seed := range []string{"", "\n", "a = 1", "[hooks.state]\r\n", "hooks = {}", "[[a]]\nb = [\n1]\n# c"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, config []byte) { trustRoundTrip(t, config) })
}

func TestCodexKeepsItsTrustInTheUsersOwnHooks(t *testing.T) {
	r := newRig(t)
	const hooks, config = "home/.codex/hooks.json", "home/.codex/config.toml"
	state := func(position, hash string) string {
		return "\n[hooks.state.\"" + r.Home + "/.codex/hooks.json:pre_tool_use:" + position + "\"]\ntrusted_hash = \"" + hash + "\"\n"
	}
	r.write(hooks, `{"hooks":{"PreToolUse":[{"hooks":[{"command":"untrusted"}]}]}}`)
	r.write(config, "model = 'm'\n")
	r.install("codex", User, Added)
	if strings.Contains(r.read(config), ":0:0") {
		t.Fatalf("another hook is trusted:\n%s", r.read(config))
	}
	r.edit(hooks, "}]}]}}", `}]},{"hooks":[{"command":"later"}]}]}}`)
	r.write(config, r.read(config)+state("2:0", "later"))
	r.uninstall("codex", User, Removed)
	if got := r.read(config); got != "model = 'm'\n"+state("1:0", "later") {
		t.Errorf("got\n%s", got)
	}
}

func TestCodexInALinkedWorktree(t *testing.T) {
	r := newRig(t)
	r.MainCheckout = r.root + "/main"
	if _, err := r.Install("codex", Project, ""); err == nil || !strings.Contains(err.Error(), "main checkout") {
		t.Errorf("got %v", err)
	}
}
