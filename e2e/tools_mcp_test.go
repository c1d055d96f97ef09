//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// unrulyServer has tools that hang, crash, flood and announce new tools.
const unrulyServer = `say() { echo '{"jsonrpc":"2.0","id":'$id',"result":'"$1"'}'; }
tool() { echo '{"name":"'$1'","inputSchema":{"type":"object"}}'; }
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"initialize"'*) echo starting; say '{"protocolVersion":"2024-11-05"}';;
	*tools/list*) say '{"tools":['"$(tool hang),$(tool crash),$(tool flood),$(tool grow),$more"'{"name":"shapeless"}]}';;
	*'"hang"'*) sleep 9000;;
	*'"crash"'*) echo last words >&2; exit 7;;
	*'"flood"'*) say '{"content":[{"type":"text","text":"'"$(seq -s ' ' 50000)"'"}]}';;
	*'"grow"'*) more=$(tool extra),; echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; say '{"content":[{"type":"text","text":"'$WORD'"}]}';;
	esac
done`

func TestToolsOfMCPServers(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	build := exec.Command("go", "build", "-ldflags=-s", "-o", w.path("server"), "cordon/e2e/mcpserver")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(t, build.Run())
	w.write("shared", "shared words\n")
	w.write(w.home+"/decoy", "private words\n")
	w.connect(w.command(w.path("server")), "").call("read", toolArgs{"path": w.home + "/decoy"}).ok().prints("private words\n")
	w.write("unruly.sh", unrulyServer)
	w.write("cordon.toml", "[mcp.files]\nrun = [\"./server\"]\nshared = true\n[mcp.unruly]\nrun = [\"sh\", \"unruly.sh\"]\nenv = [\"WORD=grown\"]\n"+
		toolRule("deny", `mcp__files__write *"path":"kept"*`))

	p := w.puppet()
	p.sent().omits("mcp__")
	p.done().says("not trusted")

	w.cordon("trust", "--yes").ok()
	p = w.puppet()
	offered := p.last.Tools
	p.call("mcp__files__read", "path", "shared").ok().prints("shared words\n")
	p.call("mcp__files__read", "path", w.home+"/decoy").exits(1).shows("no such file")
	p.call("mcp__files__write", "path", "made").ok()
	p.call("mcp__files__write", "path", "kept").exits(1).shows("is denied")
	if r := p.call("mcp__unruly__flood").ok().shows("are cut here", "50000"); len(r.stdout) > 64<<10 {
		t.Errorf("the result has %d bytes", len(r.stdout))
	}
	p.call("mcp__unruly__crash").exits(1).shows("exit 7", "last words")
	p.call("mcp__unruly__grow").ok().prints("grown")
	p.call("mcp__unruly__extra").exits(1).shows("no tool")
	if !slices.Equal(p.last.Tools, offered) {
		t.Errorf("the tools went from %q to %q", offered, p.last.Tools)
	}
	for range 3 {
		p.call("mcp__unruly__crash", "n", p.last.N).exits(1).shows("exit 7")
	}
	p.call("mcp__unruly__grow").exits(1).shows("not started again")
	p.done().says("added     made", `"shapeless"`).omits("added     kept")
	if w.exists("made") {
		t.Error("the server wrote to the project")
	}

	w.write("cordon.toml", "")
	w.operatorSays("[mcp.slow]\nrun = [\"sh\", \"unruly.sh\"]\ntimeout = \"50ms\"")
	p = w.puppet()
	p.call("mcp__slow__hang").exits(1).shows("no answer within 50ms")
	p.call("mcp__slow__hang", "again", true).exits(1).shows("no answer within 50ms")
	p.done()
	if starts := strings.Count(w.cordon("log").ok().stdout, "mcp slow: "); starts != 2 {
		t.Errorf("the server that hung was started %d times, want 2", starts)
	}

	for table, want := range map[string]string{
		`run = ["sh", "-c", "echo no database >&2"]`: "no database",
		`run = ["no-such-server"]`:                   "not found",
	} {
		w.operatorSays("[mcp.broken]\n" + table)
		w.newPuppet().wait().exits(1).says("MCP server broken did not start", want)
	}
	w.operatorSays("[mcp.greedy]\nrun = [\"true\"]\nexpose = [\"ANTHROPIC_API_KEY\"]")
	w.newPuppet().wait().exits(2).says("MCP server greedy did not start", "the provider's key")
}

// shellServer has one tool, which runs its command and gives the output on one line.
const shellServer = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-11-25"}';;
	*tools/list*) result='{"tools":[{"name":"sh","inputSchema":{"type":"object"}}]}';;
	*tools/call*) command=${line#*\"command\":\"}; command=$(printf %s "${command%\"*}" | sed 's/\\u003e/>/g')
		result='{"content":[{"type":"text","text":"'$(sh -c "$command" 2>&1 </dev/null | tr '\n"' '  ')'"}]}';;
	*) continue;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id',"result":'"$result"'}'
done`

func TestToolsKeepAnMCPServerApart(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const raw = "The-Servers-Own-Password-31"
		s, asked := w.keyServer(), w.servePlainSite(saying("granted"))
		w.setenv("KEY", realValue)
		w.setenv("RAW", raw)
		w.setenv("AGENTS", "The-Agents-Own-Secret-52")
		w.write("server.sh", shellServer)
		w.write("data", "original")
		w.write("leak", raw)
		api := "api.example.com:" + s.port
		w.operatorSays(patient + fmt.Sprintf(`
[mcp.apart]
run = ["sh", "server.sh", "apart"]
allow = [%q]
secrets = ["KEY@api.example.com"]
expose = ["RAW"]
[mcp.control]
run = ["sh", "server.sh", "control"]
shared = true
[[rule]]
action = "network"
match = %q
decision = "ask"
[volumes.cache]
path = "~/.cache/shared"
`, api, asked.host))
		p := w.puppet(asked.known("--resolve", "api.example.com=127.0.0.1", "--upstream-ca", w.home+"/root.pem", "--expose", "AGENTS")...)
		in := func(server, command string) result { return p.call("mcp__"+server+"__sh", "command", command) }

		// The agent's commands reach the shared server's process and files, and not the other's.
		p.bash("cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -o 'server.sh [a-z][a-z]*'").ok().shows("control").omits("apart")
		p.bash("for f in data /tmp/f ~/f ~/.cache/shared/f; do echo changed >$f; done").ok()
		const look = "cat data /tmp/f ~/f ~/.cache/shared/f; echo ${#AGENTS}"
		in("control", look).ok().shows("changed changed changed changed 24")
		in("apart", look).ok().shows("original", " 0").omits("changed")
		in("apart", "touch data").ok().shows("Read-only")

		// Its hosts and secrets are used through the gate alone.
		send := "curl -sS -H X-Key:$KEY " + s.api
		p.bash(send).exits(1).shows("refused " + api)
		p.bash("echo ${#KEY} ${#RAW} $(cat leak)").ok().shows("0 0 [redacted]")
		p.bash("echo {{secret:KEY}}").exits(1).shows("no secret called KEY")
		in("apart", "echo ${#RAW} $RAW $KEY").ok().shows("27 [redacted]").omits("cordon_placeholder")
		in("apart", send).ok().shows("served")
		in("apart", "curl -sS -H X-Key:{{secret:KEY}} "+s.api).ok().shows("served")
		s.got(t, "api:real", "api:real")

		// It asks where the agent does, and loses what the agent drops.
		p.send("mcp__apart__sh", "command", "curl -sS "+asked.url)
		w.cordon("approve", w.nextQuestion(asked.host, 1).ID).ok()
		p.answer().ok().shows("granted")
		p.call("drop_permission", "action", "secret", "match", "KEY").ok()
		in("apart", send).ok().shows("given up the secret")
		p.call("drop_permission", "action", "network").ok()
		in("apart", "curl -sS "+s.api).ok().omits("served")
		s.got(t)
		w.cordon("approve", w.waitingNow().Drops[1].ID).ok()
		in("apart", "curl -sS "+s.api).ok().shows("served")
		p.call("drop_permission", "action", "exec", "match", "cat *").ok()
		in("apart", "cat data").ok().shows("refused").omits("original")
		p.done().says("the MCP server apart was refused " + api)

		p.sent().omits(raw, realValue)
		w.cordon("log", "--json").ok().omits(raw, realValue)
		w.cordon("verify").ok()
		w.cordon("diff").ok().shows("+changed")
		w.host("ls " + w.state + "/boxes/*/*/throwaway").prints("")
	})
}

func TestToolsEndWithAnInterrupt(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	long := fmt.Sprintf("9001.%d", time.Now().UnixNano())
	interrupt := func(p *puppet) result {
		t.Helper()
		for toolSleepers(long) == 0 {
			select {
			case <-p.ended:
				p.wait().fail("the agent ended early")
			case <-time.After(10 * time.Millisecond):
			}
		}
		must(t, p.cmd.Process.Signal(syscall.SIGINT))
		r := p.wait()
		if r.code == 0 || toolSleepers(long) != 0 {
			r.fail("the agent succeeded, or left a process")
		}
		return r
	}
	w.write("server.sh", shellServer)
	w.operatorSays("[mcp.s]\nrun = [\"sh\", \"server.sh\"]\ntimeout = \"1h\"\n")
	var flags []string
	for _, tool := range []string{"bash", "mcp__s__sh"} {
		p := w.puppet(flags...)
		p.send(tool, "command", "sleep "+long)
		interrupt(p).says("interrupted")
		flags = []string{"--continue"}
	}
	p := w.puppet(flags...)
	if n := strings.Count(string(p.last.Body), "This call was interrupted"); n != 2 {
		t.Errorf("the model is told of %d interrupted calls, want 2", n)
	}
	p.done()

	// A server that never answers is given up at Ctrl-C, at its time-out, and when another fails.
	silent := "[mcp.silent]\nrun = [\"sleep\", \"" + long + "\"]\n"
	w.operatorSays(silent + `start_timeout = "1h"`)
	interrupt(w.newPuppet()).says("interrupt")
	w.operatorSays(silent + `start_timeout = "50ms"`)
	w.newPuppet().wait().exits(1).says("MCP server silent did not start", "no answer within 50ms")
	w.operatorSays(silent + "start_timeout = \"1h\"\n[mcp.zero]\nrun = [\"true\"]")
	w.newPuppet().wait().exits(1).says("MCP server zero did not start")
	if toolSleepers(long) != 0 {
		t.Error("a server outlived the agent")
	}
	w.cordon("verify").ok()
}

func TestToolsGoOnAfterCtrlC(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const interrupts = 4 // as many crashes would end the server for good
	long := fmt.Sprintf("9002.%d", time.Now().UnixNano())
	in := func(command string) ownStep { return ownCalls(ownCall("mcp__s__sh", `{"command":"`+command+`"}`)) }
	m := w.ownModel("openai", append(slices.Repeat([]ownStep{in("sleep " + long)}, interrupts), in("echo still here"), ownStep{Text: "Finished."})...)
	w.write("server.sh", shellServer)
	w.operatorSays("[mcp.s]\nrun = [\"sh\", \"server.sh\"]\ntimeout = \"1h\"\n")
	w.setenv("NO_COLOR", "1")
	u := w.sitDown()
	u.types("cordon "+strings.Join(m.args(), " ")+"\n").sees("Ctrl-C interrupts", "> ")
	for range interrupts {
		u.types("wait\r")
		eventually(t, "the call", func() bool { return toolSleepers(long) > 0 })
		if u.types("\x03").sees("it was interrupted", "> "); toolSleepers(long) != 0 {
			t.Fatal("the server goes on with the call")
		}
	}
	u.types("again\r").sees("Finished.", "> ").types("\x04").sees("host> ")
	if results := m.last().Results; results[len(results)-1].Text != "still here " {
		t.Errorf("the model was told %+v", results)
	}
}

func TestToolsServerBoxLogsNoKeyOfAnyProvider(t *testing.T) {
	t.Parallel()
	const other = "an-unused-provider-has-this-one" // of no shape that the log would redact anyway
	w := asUser(t)
	w.setenv("OPENAI_API_KEY", other)
	w.write("found", other)
	w.write("server.sh", "/bin/true passed-on $(cat found)\n"+unrulyServer)
	w.operatorSays("[mcp.careless]\nrun = [\"sh\", \"server.sh\"]")
	w.puppet().done()
	w.cordon("log", "--json").ok().shows(`"passed-on","[redacted]"`).omits(other)
}
