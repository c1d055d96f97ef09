//go:build linux

package e2e

import (
	"testing"
)

// Ruby and hiredis learn how a non-blocking connect went by calling it again.
func TestASecondConnectReportsTheFirst(t *testing.T) {
	w := inWorld(t, "python3")
	s := w.servePlainSite(saying("hello"))
	w.write("again.py", `import errno, select, socket, sys
s, to = socket.socket(), (socket.gethostbyname("site.test"), int(sys.argv[1]))
s.setblocking(False)
s.connect_ex(to)
select.select([], [s], [])
print(s.connect_ex(to), errno.errorcode[s.connect_ex(to)])
`)
	w.box("python3 again.py "+s.port, s.allowed()...).ok().prints("0 EISCONN\n")
}

func TestNamingLoopbackPointsToHostPort(t *testing.T) {
	w := inWorld(t)
	w.setenv("KEY", realValue)
	w.box("true", "--allow", "127.0.0.1:8080").ok().says("--host-port 8080")
	w.box("true", "--allow", "localhost:8080", "--host-port", "8081").ok().says("--host-port 8080")
	w.box("true", "--allow", "localhost").ok().says("--host-port PORT")
	w.box("true", "--secret", "KEY@[::1]:8080").ok().says("--host-port 8080")
	w.box("true", "--secret", "KEY@localhost:8080", "--host-port", "8080").ok().says("--secret KEY@127.0.0.1:8080").omits("--allow")
	w.box("true", "--allow", "localhost:8080", "--host-port", "8080", "--allow", "*:*").ok().omits("--host-port")
}

func TestAProfilesKeyIsRedactedBeforeItIsUsed(t *testing.T) {
	w := inWorld(t)
	w.setenv("GEMINI_API_KEY", realValue)
	w.cordon("run", "--plan", "--harness", "gemini", "echo", realValue).ok().shows("[redacted]").omits(realValue)
	w.cordon("run", "--harness", "gemini", "true", realValue).ok()
	w.keepsNo(realValue)
}

func TestALoginInTheProjectIsHidden(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("own/auth.json", `{"OPENAI_API_KEY": "`+realValue+`"}`)
		w.write("own/.gemini/.env", "GEMINI_API_KEY="+realValue)
		w.write("look", "#!/bin/sh\ngrep -rs Real-Value own")
		w.setenv("CODEX_HOME", w.path("own"))
		w.setenv("GEMINI_CLI_HOME", w.path("own"))
		w.cordon("run", "--harness", "codex", "./look").says("auth.json", "hidden").shows("GEMINI_API_KEY").omits("OPENAI_API_KEY")
		w.cordon("run", "--harness", "gemini", "./look").says(".env", "hidden").shows("OPENAI_API_KEY").omits("GEMINI_API_KEY")
	})
}

func TestHideHoldsForWhatAProfileCopies(t *testing.T) {
	w := inWorld(t)
	w.write(w.home+"/.claude/CLAUDE.md", "open-notes\n")
	w.write(w.home+"/.claude/skills/a/SKILL.md", "private-skill\n")
	w.write(w.home+"/.claude/settings.json", `{"model": "private-model"}`)
	look := func(flags ...string) result {
		return w.cordon(append(append([]string{"run", "--harness", "claude"}, flags...), "grep", "-rh", ".", w.home+"/.claude")...).ok()
	}
	look().shows("open-notes", "private-skill", "private-model")
	look("--hide", w.home+"/.claude/s*").shows("open-notes").omits("private-").says("settings.json is hidden")
}

func TestSettingsThatUndoAProfileAreNamed(t *testing.T) {
	w := inWorld(t)
	w.setenv("ANTHROPIC_API_KEY", realValue)
	claude := func(flags ...string) result {
		return w.cordon(append(append([]string{"run", "--harness", "claude"}, flags...), "true")...)
	}
	const plain = "ANTHROPIC_BASE_URL=http://model.test:8080"
	claude("--env", plain, "--resolve", "model.test=10.0.0.5").ok().says("plain HTTP")
	claude("--env", plain, "--resolve", "model.test=127.0.0.1", "--env", "ANTHROPIC_API_KEY").ok().omits("plain HTTP", "the real")
	claude("--secret", "ANTHROPIC_API_KEY@api.anthropic.com").ok().says("every path")
	claude("--env", "ANTHROPIC_API_KEY", "--env", "ANTHROPIC_AUTH_TOKEN=made-up").ok().says("the real ANTHROPIC_API_KEY")
	claude("--expose", "ANTHROPIC_API_KEY").exits(125).says("--harness none")
}
