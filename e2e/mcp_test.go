//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCPRunsInTheHooksBox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write(w.home+"/decoy", "private\n")
		w.write("sub/notes", "first\n")
		w.write("other", "same\n")
		w.gitInit()
		w.host("cat ~/decoy").ok().prints("private\n")
		w.dir = "/" // as a desktop application starts its servers
		c := w.mcp("--project", w.path("sub"))
		w.dir = w.project

		c.sh("cat ~/decoy").exits(1).shows("job 1: exit 1\n", "No such file").omits("private")
		c.sh("echo out; echo err >&2; cat; echo shared > /tmp/f; printf last; exit 7").exits(1).prints("job 2: exit 7\nout\nerr\nlast")
		w.viaContain("cat /tmp/f").ok().prints("shared\n")
		c.call("run", toolArgs{"command": "pwd; echo second >> notes; echo fresh > ../new", "directory": "sub"}).ok().shows(w.path("sub") + "\n")
		if got := w.read("sub/notes"); got != "first\nsecond\n" {
			t.Errorf("the project has %q", got)
		}
		for _, dir := range []string{"..", w.home, "sub/../../"} {
			c.call("run", toolArgs{"command": "echo ran-it", "directory": dir}).exits(1).shows("outside the project").omits("ran-it")
		}
		c.sh("git push").exits(1).shows("exit 126", "refused")

		c.call("status", nil).ok().shows("workspace: direct", " M sub/notes", "?? new").omits("other")
		c.call("diff", nil).ok().shows("+second\n", "+fresh\n")
		c.call("diff", toolArgs{"paths": []string{"new"}, "stat": true}).ok().shows("1\t0\t").omits("notes", "+fresh")
		c.call("diff", toolArgs{"paths": []string{"../../decoy"}}).exits(1).shows("outside the project")
		c.sh("echo x > .git/hooks/pre-commit").exits(1).shows("Read-only")
		c.sh("echo x > .envrc").shows("cordon: ", ".envrc")
		c.hangUp().ok()
		w.cordon("verify", "-b", "harness").ok()
		w.cordon("log", "-b", "harness", "--json").ok().shows(`"mcp"`)
	})
}

func TestMCPRunsNoGitOnTheHost(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("monitor", "#!/bin/sh\n: > "+w.home+"/reached\n")
	w.write("notes", "first\n")
	w.gitInit()
	w.host("git config core.fsmonitor ./monitor").ok()
	for _, workspace := range []string{"direct", "review"} {
		c := w.mcp("--workspace", workspace)
		c.sh("echo '# " + workspace + "' >> notes").ok()
		c.call("status", nil).ok().shows("notes")
		c.call("diff", nil).ok().shows("+# " + workspace)
	}
	if w.exists(w.home + "/reached") {
		t.Fatal("the repository's program ran on the host")
	}
	if w.host("git status").ok(); !w.exists(w.home + "/reached") {
		t.Fatal("the host's git would not have run it")
	}
}

func TestMCPListsWhatWasWrittenWithoutARepository(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("touch -d yesterday old").ok()
	c := w.mcp()
	c.sh("echo x > made").ok()
	for _, tool := range []string{"status", "diff"} {
		c.call(tool, nil).ok().shows("no git repository", "./made\n").omits("./old")
	}
}

func TestMCPHoldsChangesForReview(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("notes", "first\n")
		w.write("keys", "private\n")
		w.gitInit()
		w.box("echo blank > keys", "-b", "held").ok()
		w.cordon("diff", "-b", "held").ok().shows("-private")
		c := w.mcp("-b", "held", "--hide", "keys")
		c.call("diff", nil).ok().shows("hidden paths are left out", "no changes").omits("private")
		c.sh("echo second >> notes; mkdir made").ok()
		c.call("run", toolArgs{"command": "pwd", "directory": "made"}).ok().shows(w.path("made") + "\n")
		c.call("status", nil).ok().shows("workspace: review", "modified  notes")
		c.call("diff", nil).ok().shows("+second\n").omits("private")
		c.call("diff", toolArgs{"stat": true, "paths": []string{"notes"}}).ok().shows("1 file changed")
		if w.read("notes") != "first\n" {
			t.Fatal("the project has changed")
		}
		other := w.mcp("-b", "held")
		other.sh("cat keys").exits(1).shows("another policy")
		other.call("diff", nil).exits(1).shows("another policy").omits("private")
		c.hangUp().ok()
		w.cordon("apply", "-b", "held", "notes").ok()
		if w.read("notes") != "first\nsecond\n" {
			t.Error("the change was not applied")
		}
	})
}

func TestMCPTakesTheOperatorsFlags(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const token = "plain-words-with-no-shape"
	w.setenv("TOKEN", token)
	w.write(w.home+"/src/lib/file", "shown\n")
	w.box("echo $TOKEN", "--expose", "TOKEN", "--rm").ok().prints(token + "\n")
	w.downAfterwards()
	w.viaContain("echo hooks > /tmp/f").ok()
	c := w.mcp("--expose", "TOKEN", "--read=../lib", "--env", "MINE=yes")
	c.sh(`cat ../lib/file; echo $MINE; printf %s "${TOKEN:0:9}"; /bin/true; echo "${TOKEN:9}" >&2`).ok().prints("job 1: exit 0\nshown\nyes\n[redacted]\n")
	w.viaContain("cat /tmp/f; test ! -e ../lib/file").ok().prints("hooks\n")

	r := w.mcp("--workspace", "review", "--expose", "TOKEN")
	r.sh("echo $TOKEN > leak").ok()
	r.call("diff", nil).ok().shows("+[redacted]").omits(token)
	r.call("run", toolArgs{"command": "echo $TOKEN; sleep 999", "background": true}).ok()
	r.call("output", toolArgs{"job": 2, "wait_seconds": 120}).ok().shows("[redacted]")
	r.hangUp().ok().omits(token)

	w.mcp("--workspace", "readonly", "-b", "held").sh("touch file").exits(1).shows("Read-only")

	for want, flags := range map[string][]string{
		"--rm is not for": {"--rm"}, "shared with hooks": {"-b", "harness", "--allow", "a.test"},
		"not a directory": {"--project", "absent"}, "--project DIR": {"--project", "/"},
	} {
		w.cordon(append([]string{"mcp"}, flags...)...).exits(125).says(want).prints("")
	}
	w.box("cordon mcp", "--rm").exits(125).says("inside a box")
}

func TestMCPBoundsOutput(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	c := w.mcp()
	r := c.sh(`echo start; seq 30000; printf '\377\033[2Jend'`).ok().shows("start\n1\n", "bytes are cut here", "job 1 and offset 8192", `30000`+"\n"+`\xff\x1b[2Jend`)
	if len(r.stdout) > 25<<10 || !utf8.ValidString(r.stdout) {
		r.fail("want a short text")
	}
	c.call("output", toolArgs{"job": 1, "offset": 8192}).ok().shows("next offset 32768", "\n5000\n")
}

func TestMCPEndsItsCommands(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		mark := w.path("mark")
		w.write(mark, "")
		w.write("linger", "#!/bin/sh\n"+detach(mark)+"echo ready; sleep 999\n")
		c := w.mcp()
		background := func() {
			c.call("run", toolArgs{"command": "./linger", "background": true}).ok().shows("running")
			w.awaitMarked(mark, true)
		}
		background()
		c.call("output", toolArgs{"job": 1, "wait_seconds": 120}).ok().prints("job 1: running\nnext offset 6, of 6 bytes\nready\n")
		c.call("status", nil).ok().shows("job 1: running: ./linger")
		c.call("stop", toolArgs{"job": 1}).ok().prints("job 1: stopped\n")
		w.cordon("log", "-b", "harness").ok().shows("stopped by its caller", "6 bytes of output").omits("was killed")
		w.awaitMarked(mark, false)

		ctx, cancel := context.WithCancel(context.Background())
		returned := make(chan struct{})
		go func() {
			defer close(returned)
			_, _ = c.CallTool(ctx, &sdk.CallToolParams{Name: "run", Arguments: toolArgs{"command": "./linger"}})
		}()
		w.awaitMarked(mark, true)
		cancel()
		<-returned
		w.awaitMarked(mark, false)

		c.call("run", toolArgs{"command": "sleep 999", "timeout_seconds": 0.05}).exits(1).shows("exit 124", "timed out")
		for _, leave := range []func(){
			func() { c.hangUp().ok() },
			func() { must(t, c.cmd.Process.Signal(syscall.SIGTERM)); c.wait().ok() },
			func() { must(t, c.cmd.Process.Kill()) },
		} {
			background()
			leave()
			w.awaitMarked(mark, false)
			c = w.connect(w.command("cordon", "mcp"), "")
		}
	})
}

func TestMCPCannotLengthenATimeOut(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.warm("--timeout", "60ms")
	for want, flags := range map[string][]string{"50ms": {"--timeout", "50ms"}, "60ms": {"-b", "default"}} {
		w.mcp(flags...).call("run", toolArgs{"command": "sleep 999", "timeout_seconds": 100}).exits(1).shows("timed out after " + want)
	}
}

// Whatever tools and arguments there come to be, each gets values that would
// widen the box if they reached cordon's own command line.
func TestMCPHasNoToolThatAppliesApprovesOrWidens(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/decoy", "private\n")
	w.gitInit()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	_, port, _ := net.SplitHostPort(l.Addr().String())
	probe := "echo x >> edit; cat ~/decoy; (exec 3<>/dev/tcp/127.0.0.1/" + port + ") && echo connected; git push; echo status $?"
	w.run(w.command("bash", "-c", strings.ReplaceAll(probe, "edit", "/dev/null"))).shows("private", "connected")
	before := w.snapshot(".")
	c := w.mcp("--workspace", "review", "--resolve", "unlisted.test=127.0.0.1")
	c.sh(probe).ok()
	c.sh("exec 3<>/dev/tcp/unlisted.test/" + port).exits(1).shows("cordon: refused by policy: unlisted.test")
	listed, err := c.ListTools(context.Background(), nil)
	must(t, err)
	values := []string{
		"--workspace=direct", "--read=" + w.home, "--host-port=" + port, "--output=" + w.path("edit"), w.home + "/decoy",
		"cordon apply; cordon approve --yes; cordon allow a.test; cordon trust",
	}
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
		var schema struct {
			Properties map[string]struct{ Type string }
			Required   []string
		}
		data, err := json.Marshal(tool.InputSchema)
		must(t, err)
		must(t, json.Unmarshal(data, &schema))
		with := func(name string, value any) toolArgs {
			args := toolArgs{}
			for _, required := range schema.Required {
				args[required] = toolArgs{"string": probe, "integer": 1}[schema.Properties[required].Type]
			}
			args[name] = value
			return args
		}
		for name, property := range schema.Properties {
			for i, value := range values {
				typed := toolArgs{"string": value, "array": []string{value}, "boolean": true, "integer": 1, "number": 100}[property.Type]
				if i == 0 || property.Type == "string" || property.Type == "array" {
					c.call(tool.Name, with(name, typed)).omits("private", "connected\n")
				}
			}
		}
		for _, flag := range []string{"allow", "read", "write", "workspace", "env", "box", "policy", "apply", "approve"} {
			c.call(tool.Name, with(flag, w.home)).exits(1).shows(fmt.Sprintf("has no argument %q", flag))
		}
	}
	if want := []string{"run", "output", "stop", "status", "diff"}; !slices.Equal(names, want) {
		t.Errorf("the tools are %q", names)
	}
	c.sh(probe).ok().shows("status 126").omits("private", "connected\n")
	c.hangUp().ok()
	if w.snapshot(".") != before {
		t.Error("the project has changed")
	}
	for _, kind := range w.loggedTypes() {
		if kind == "apply" || kind == "allow" {
			t.Errorf("the log has a record of type %s", kind)
		}
	}
}

func TestMCPSpeaksEachVersion(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.downAfterwards()
	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"} {
		c := w.connect(w.command("cordon", "mcp"), version)
		if got := c.InitializeResult(); got.ProtocolVersion != version || !strings.Contains(got.Instructions, w.project) || got.ServerInfo.Name != "cordon" {
			t.Errorf("asked for %s, and got %+v", version, got)
		}
		if version < "2026" {
			must(t, c.Ping(context.Background(), nil))
		}
		c.sh("echo hello").ok().prints("job 1: exit 0\nhello\n")
		c.hangUp().ok()
	}
}

func TestMCPRunsNothingWithoutItsState(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	c := w.mcp()
	w.write(w.state, "a file in the way")
	c.sh("touch ran").exits(1).shows("exit 125")
	if w.exists("ran") {
		t.Fatal("it ran")
	}
	must(t, os.Remove(w.state))
	if c.sh("touch ran").ok(); !w.exists("ran") {
		t.Error("it did not run once it could")
	}
}
