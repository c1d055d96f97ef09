//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"cordon/internal/mockmodel"
	"cordon/internal/testenv"
)

// docReader is an unprivileged user who follows one page from top to bottom.
type docReader struct {
	*world
	page *docPage
	bash string
	// seen has the real value of each id or hash that a transcript has shown.
	seen map[string]string
}

// docLacks is the status of a script that needs a program which is not there.
const docLacks = 77

// asReader is asUser with a name, which ssh-keygen insists on.
func asReader(t *testing.T) *world {
	needRoot(t) // for a network of its own
	needNoCgo(t)
	const nobody = 65534
	return newWorld(t, nobody, nobody)
}

// follow runs a page's examples, up to the first that goes wrong.
func (m *manual) follow(w *world, p *docPage) {
	r := &docReader{world: w, page: p, bash: testenv.Program(w.t, "bash"), seen: map[string]string{}}
	leaveTheNetwork(w.t)
	r.standIn(m.repo)
	if !r.prepare(1, p.setup) {
		return
	}
	for _, e := range p.examples {
		for _, rule := range p.rulesFor(e, "before") {
			if !r.prepare(e.line, rule.body, "example="+e.text) {
				return
			}
		}
		if p.fate(e) == docRun && !r.try(e) {
			return
		}
	}
}

// standIn provides the programs of testdata/docs/bin, a model, and a forge
// that serves the repositories in ~/forge.
func (r *docReader) standIn(repo fs.FS) {
	programs, _ := fs.ReadDir(repo, docRulesDir+"/bin")
	for _, program := range programs {
		script, err := fs.ReadFile(repo, docRulesDir+"/bin/"+program.Name())
		must(r.t, err)
		r.write(r.root+"/bin/"+program.Name(), string(script))
	}
	r.onPath(r.root + "/bin")
	r.setenv("KUBECONFIG", r.root+"/no-kubeconfig")
	r.write(r.root+"/shell", "")

	model := mockmodel.NewScriptFunc(func(a mockmodel.Asked) mockmodel.Step {
		if len(a.Results) == 0 {
			return mockmodel.Step{Calls: []mockmodel.Call{
				mockmodel.Bash(`sed -i "s/ - / + /" calc.sh`), {Name: "note_write", Arguments: `{"name": "build", "text": "Run make."}`},
			}}
		}
		return mockmodel.Step{Text: "Mended the sum."}
	})
	mux := http.NewServeMux()
	mux.Handle("/v1/", model)
	mux.HandleFunc("api.github.com/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "[]") })
	mux.Handle("github.com/", &cgi.Handler{
		Path: testenv.Program(r.t, "git"), Args: []string{"-c", "safe.directory=*", "http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + r.home + "/forge", "GIT_HTTP_EXPORT_ALL=1"},
	})
	servers := &agentWorld{world: r.world, others: []string{"github.com", "api.github.com"}}
	servers.serve(mux, "11434", false)
	servers.serve(mux, "443", true)
}

// shell prepares one step. The directory, variables and functions pass from
// each step to the next, as in one terminal.
func (r *docReader) shell(script string, env []string) *exec.Cmd {
	cmd := r.command(r.bash, "-c", fmt.Sprintf(`. %[1]s
trap '{ export -p | grep -v "^declare -x SHLVL="; declare -f; printf "cd %%q\n" "$PWD"; } > %[1]s' EXIT
%[2]s
set -aeo pipefail
%[3]s`, r.root+"/shell", exportAll(env), script))
	return cmd
}

func exportAll(env []string) (script string) {
	for _, pair := range env {
		script += "export '" + strings.ReplaceAll(pair, "'", `'\''`) + "'; "
	}
	return script
}

// step runs a script, and returns all that it printed and its status.
func (r *docReader) step(script string, env ...string) (string, int) {
	// A file, since what it leaves in the background would hold a pipe open.
	out, err := os.CreateTemp(r.root, "output")
	must(r.t, err)
	defer out.Close()
	must(r.t, out.Chown(r.uid, r.gid))
	cmd := r.shell(script, env)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Run(); cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return r.read(out.Name()), cmd.ProcessState.ExitCode()
}

var docEscapes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\r`)

// stepAtTerminal is step for a command that asks. Each line of dialogue is
// PROMPT => KEYS. The keys are not echoed into the output.
func (r *docReader) stepAtTerminal(dialogue, script string, env ...string) (string, int) {
	master, tty, err := pty.Open()
	must(r.t, err)
	defer master.Close()
	must(r.t, tty.Chown(r.uid, r.gid))
	must(r.t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	cmd := r.shell("stty -echo\n"+script, env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	must(r.t, cmd.Start())
	_ = tty.Close()
	// A prompt that has changed would otherwise wait for the whole of patience.
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var screen []byte
	chunk, from := make([]byte, 4096), 0
	for line := range strings.Lines(strings.TrimSpace(dialogue)) {
		prompt, quoted, _ := strings.Cut(strings.TrimSpace(line), " => ")
		keys, err := strconv.Unquote(quoted)
		must(r.t, err)
		for !strings.Contains(string(screen[from:]), prompt) {
			n, err := master.Read(chunk)
			if screen = append(screen, chunk[:n]...); err != nil {
				_ = cmd.Wait()
				return fmt.Sprintf("%s\n(it never asked %q)", screen, prompt), -1
			}
		}
		from += strings.Index(string(screen[from:]), prompt) + len(prompt)
		_, _ = io.WriteString(master, keys)
	}
	rest, _ := io.ReadAll(master)
	_ = cmd.Wait()
	return docEscapes.ReplaceAllString(string(screen)+string(rest), ""), cmd.ProcessState.ExitCode()
}

func (r *docReader) prepare(line int, script string, env ...string) bool {
	out, code := r.step(script, env...)
	if code == docLacks {
		testenv.Missing(r.t, strings.TrimSpace(out))
	}
	if code != 0 {
		r.page.fault(line, "the set-up in %s exits %d:\n%s", docRulesDir, code, out)
	}
	return code == 0
}

var docHome = regexp.MustCompile(`/home/(me|ada)\b`)

// try runs one example, and judges its status and what the page shows of its output.
func (r *docReader) try(e *docExample) bool {
	// In one pass, since the home and the real values may hold what the page shows.
	var swaps []string
	for _, home := range docHome.FindAllString(e.text, -1) {
		swaps = append(swaps, home, r.home)
	}
	for shown, actual := range r.seen {
		swaps = append(swaps, shown, actual)
	}
	p, example := r.page, strings.NewReplacer(swaps...).Replace(e.text)
	script, shown, want := example, e.shown, 0
	for _, rule := range slices.Concat(p.rulesFor(e, "as"), p.rulesFor(e, "prints")) {
		script = rule.body
		if rule.verb == "as" && !strings.Contains(script, "example") {
			p.fault(e.line, "its rule `as` does not use $example")
			return false
		}
	}
	for _, rule := range p.rulesFor(e, "exits") {
		var err error
		want, err = strconv.Atoi(rule.arg)
		must(r.t, err)
	}
	var out string
	var code int
	if typed := p.rulesFor(e, "types"); typed != nil {
		out, code = r.stepAtTerminal(typed[0].body, script, "example="+example)
		if prompt, _, _ := strings.Cut(typed[0].body, " => "); strings.HasSuffix(shown, prompt+"\n") {
			shown = strings.TrimSpace(shown) + "…\n…\n" // the page stops at the question
		}
	} else {
		out, code = r.step(script, "example="+example)
	}
	r.t.Logf("%s:%d: %s\n%.2000s", p.path, e.line, e.text, out)
	if !e.isCommand() {
		shown = "…\n" + e.text + "…\n"
	}
	switch {
	case code != want:
		p.fault(e.line, "%s\nexits %d, want %d:\n%s", e.text, code, want, out)
	case e.language == "json":
		if key := missingKey([]byte(e.text), []byte(out)); key != "" {
			p.fault(e.line, "the example has %s, and the real output does not:\n%s", key, out)
		}
	case shown != "" && !r.sameOutput(e, shown, out):
		p.fault(e.line, "the page shows:\n%sand the real output is:\n%.5000s", shown, out)
	}
	return code == want
}

// docWildcard finds what may differ between a transcript and a real run: …, a
// hexadecimal id or hash, a timestamp and a duration.
const docWildcard = `…|\b[0-9a-f]{7,}\b|\b\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b\d\d:\d\d:\d\d\b|\b\d+(?:\.\d+)? ?m?s\b`

// docCutShort is the start of a hash or a code.
var docCutShort = regexp.MustCompile(`\b([0-9a-f]+|[0-9A-Z]+)…`)

// sameOutput compares line by line, and takes any run of blanks as one.
func (r *docReader) sameOutput(e *docExample, shown, out string) bool {
	wildcard, names := docWildcard, []string{""}
	for _, rule := range r.page.rulesFor(e, "varies") {
		wildcard = regexp.QuoteMeta(rule.arg) + "|" + wildcard
	}
	wild, pattern := regexp.MustCompile(wildcard), "^"
	for line := range strings.Lines(squeezed(docHome.ReplaceAllLiteralString(shown, "\x00"))) {
		if line == "…\n" {
			pattern += `(?:.*\n)*`
			continue
		}
		line = docCutShort.ReplaceAllString(line, "…")
		literals := wild.Split(line, -1)
		for i, word := range wild.FindAllString(line, -1) {
			pattern += regexp.QuoteMeta(literals[i])
			switch {
			case word == "…":
				pattern += `.*`
			case len(word) >= 7 && strings.Trim(word, "0123456789abcdef") == "":
				pattern, names = pattern+fmt.Sprintf(`([0-9a-f]{%d})`, len(word)), append(names, word)
			case regexp.MustCompile(docWildcard).FindString(word) == word:
				pattern += `\d[\d:.TZ -]*(?:m?s)?`
			default:
				pattern, names = pattern+`(\w+)`, append(names, word)
			}
		}
		pattern += regexp.QuoteMeta(literals[len(literals)-1])
	}
	found := regexp.MustCompile(pattern + "$").FindStringSubmatch(squeezed(strings.ReplaceAll(out, r.home, "\x00")))
	for i := 1; i < len(found); i++ {
		r.seen[names[i]] = found[i]
	}
	return found != nil
}

func squeezed(text string) (lines string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines += strings.Join(words, " ") + "\n"
		}
	}
	return lines
}

// missingKey names a member of a JSON example that the real value lacks, or
// has with another type. Of an array it looks at the first element.
func missingKey(example, actual json.RawMessage) string {
	var wanted, got map[string]json.RawMessage
	var wantedList, gotList []json.RawMessage
	switch {
	case json.Unmarshal(example, &wanted) == nil && wanted != nil:
		if json.Unmarshal(actual, &got) != nil {
			return "{}"
		}
		for key, value := range wanted {
			if got[key] == nil {
				return "." + key
			}
			if below := missingKey(value, got[key]); below != "" {
				return "." + key + below
			}
		}
	case json.Unmarshal(example, &wantedList) == nil && len(wantedList) > 0:
		if json.Unmarshal(actual, &gotList) != nil || len(gotList) == 0 {
			return "[0]"
		}
		return missingKey(wantedList[0], gotList[0])
	case (example[0] == '"') != (actual[0] == '"'):
		return " like " + string(example)
	}
	return ""
}
