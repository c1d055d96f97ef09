//go:build linux

package e2e

import (
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/mockmodel"
)

func TestOwnAgentJoinsAWarmBox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const token = "The-Boxes-Own-Secret-7c1d"
		config := w.home + "/.config/cordon/config.toml"
		w.write(config, "[[rule]]\naction = 'tool'\nmatch = 'write_file *'\ndecision = 'deny'\n")
		w.write("notes.txt", ownKey+" and "+token+"\n")
		w.write("big.txt", "big "+token+"\n"+strings.Repeat("a line of filler\n", 70_000))
		w.setenv("TOKEN", token)
		t.Cleanup(func() { w.cordon("down") })
		w.cordon("up", "--secret", "TOKEN@a.example.test").ok()
		w.box("echo warm > /tmp/mark").ok()
		// Only the keeper knows the rule and the secret.
		w.write(config, "")
		w.setenv("TOKEN", "")
		m := w.ownModel("anthropic",
			ownCalls(
				mockmodel.Bash(`cat /tmp/mark; /bin/echo "$(cat notes.txt)" $MINE; [ "$TOKEN" = {{secret:TOKEN}} ] && echo same > made`),
				ownCall("write_file", `{"path":"denied","content":""}`), ownCall("read_file", `{"path":"big.txt"}`),
				ownCall("drop_permission", `{"action":"tool","match":"glob *"}`), ownCall("glob", `{"pattern":"*"}`),
			),
			ownStep{Text: "Joined."},
			ownBash("sleep 983"), ownBash("sleep 984"),
		)
		m.run("--allow", "b.example.test", "hi").exits(1).says("live under another policy")
		m.run("--env", "MINE=mine", "-p", "join in").ok().prints("Joined.\n").says("added     made")
		m.told(m.last(), "warm\n[redacted] and [redacted] mine", "refused by cordon's policy", "big [redacted]", "", "refused by cordon's policy")
		w.box("cat /tmp/mark made").ok().prints("warm\nsame\n")

		cmd := w.command("cordon", m.args("--continue")...)
		must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
		w.ownAwaits(m, 3, "983")
		m.run("--continue").exits(1).says("is busy")
		must(t, cmd.Process.Kill())
		eventually(t, "the end of the killed agent's runs", func() bool {
			var status struct{ Live struct{ Runs []struct{} } }
			w.cordon("status", "--json").decode(&status)
			return len(status.Live.Runs) == 0
		})
		w.box(`! grep -qas '^sleep.98[3]' /proc/[0-9]*/cmdline`).ok()

		var out strings.Builder
		next := w.command("cordon", m.args("--continue", "--json")...)
		next.Stdout = &out
		must(t, next.Start())
		t.Cleanup(func() { _ = next.Process.Kill() })
		w.ownAwaits(m, 4, "984")
		w.cordon("down").ok()
		_ = next.Wait()
		result{t: t, code: next.ProcessState.ExitCode(), stdout: out.String()}.exits(1).ownAnswer("interrupted")
		m.saw(m.last(), "cut short")
		w.cordon("verify").ok()
		w.keepsNo(ownKey)
		w.keepsNo(token)
	})
}

func TestOwnAgentHidesADotenvFileWithTheKey(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const other = "The-Other-Providers-Key-90be"
	w.write(".env", "KEY="+ownKey+"\n")
	w.write("app/[id]/dev.env", "KEY="+ownKey+"\n")
	w.write(".env.test", "OTHER="+other+"\n")
	w.setenv("ANTHROPIC_API_KEY", other)
	const probe = "cat .env app/*/dev.env | grep -c KEY=; cat .env.test"
	w.box(probe).ok().shows("2\n") // the control
	m := w.ownModel("openai", ownBash(probe), ownStep{Text: "Seen."})
	m.run("look").ok().says(".env holds the provider's key")
	m.told(m.last(), "\n0\nOTHER=[redacted]")
	w.cordon("status").ok().omits(".env\n")

	t.Cleanup(func() { w.cordon("down") })
	w.cordon("up").ok()
	m.run("look").exits(2).says("has the provider's key in", ".env")
	w.cordon("down").ok()
	w.cordon("up", "--hide", ".env", "--hide", "app/*/*.env", "--env", "OPENAI_API_KEY").ok()
	m.run("look").exits(2).says("has the provider's key in OPENAI_API_KEY")
}

func TestOwnAgentContinuesWhereItWas(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	m := w.ownModel("openai", ownBash("touch kept dropped"), ownStep{Text: "Made."}, ownStep{Text: "I see."}, ownStep{Text: "Still."})
	m.run("make two").ok()
	w.cordon("apply", "kept").ok()
	w.cordon("discard", "dropped").ok()
	// The other provider is the default now, and has a server of its own.
	other := w.ownModel("anthropic")
	w.setenv("ANTHROPIC_BASE_URL", other.flags[len(other.flags)-1])
	w.cordon("agent", "--continue", "-p", "and now?").ok().prints("I see.\n")
	m.saw(m.last(), `"model":"scripted"`, "applied 1 change", "discarded 1 change", `\ndropped\n`)
	w.cordon("agent", "--continue", "--model", "another").ok().prints("Still.\n")
	if last := m.last(); last.Model != "another" || strings.Count(string(last.Body), "discarded") != 1 {
		t.Fatalf("%s", last.Body)
	}
	if n := strings.Count(w.cordon("log").ok().stdout, "\nrun "); n != len(ownRecords[journal.Agent](w)) {
		t.Fatalf("the log has %d headings", n)
	}
}
