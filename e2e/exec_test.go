//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// execRecord is a record of the log, with the members that these tests read.
type execRecord struct {
	Type, Run, Path, File, Caller, Rule, Refused, By string
	Argv                                             []string
	Cut, Unread                                      bool
	Omitted, Count                                   int
}

type execStatus struct {
	Log     string
	LastRun struct {
		ID      string
		Layers  map[string]string
		Refused []execRecord `json:"refused_commands"`
	} `json:"last_run"`
}

func (w *world) execStatus() (s execStatus) {
	w.t.Helper()
	w.cordon("status", "--json").ok().decode(&s)
	return s
}

// recordsOf reads the records of some types from the default box's log.
func (w *world) recordsOf(types ...string) (records []execRecord) {
	w.t.Helper()
	for line := range strings.Lines(w.read(w.execStatus().Log)) {
		var r execRecord
		if must(w.t, json.Unmarshal([]byte(line), &r)); slices.Contains(types, r.Type) {
			records = append(records, r)
		}
	}
	return records
}

func TestEveryProgramIsRecorded(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("script", "#!/bin/sh\n/bin/echo from a script\n")
		w.write("plain/echo", "not a program")
		w.box(`
			env PATH=/nowhere:$PWD/plain:/bin echo searched 'two words' ''
			./script
			awk 'BEGIN { system("/bin/echo interpreted") }'
			probe exec plain /bin/echo innocent lied
			probe exec descriptor /bin/echo echo by descriptor
			probe exec memory /bin/echo echo from memory
			probe exec undumpable /bin/echo echo undumpable
			ln -s /bin/echo /tmp/link; /tmp/link linked
			/dev/fd/7 by proc 7</bin/echo
			(setsid /bin/echo orphaned &) | cat`).ok().shows("by descriptor", "from memory", "undumpable", "by proc", "orphaned")

		records := w.recordsOf("exec", "exit")
		var got []string
		for _, r := range records {
			if r.Run != records[len(records)-1].Run {
				t.Errorf("%+v is not of the run", r)
			}
			if names := filepath.Base(r.Path) + " " + filepath.Base(r.File); strings.Contains(names, "echo") || strings.Contains(names, "memfd") {
				got = append(got, names+": "+strings.Join(r.Argv, ","))
			}
		}
		want := []string{
			"echo .: echo,searched,two words,", "echo .: /bin/echo,from,a,script", "echo .: /bin/echo,interpreted", "echo .: innocent,lied",
			"echo .: echo,by,descriptor", "memfd:copy .: echo,from,memory", "echo .: echo,undumpable", "link echo: /tmp/link,linked",
			"7 echo: /dev/fd/7,by,proc", "echo .: /bin/echo,orphaned",
		}
		if !slices.Equal(got, want) || records[len(records)-1].Type != "exit" {
			t.Errorf("recorded:\n%s\nwant, before the exit:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		if state := w.execStatus().LastRun.Layers["exec_rules"]; state != "enforced" {
			t.Errorf("the layer is %q", state)
		}
		w.cordon("verify").ok()
	})
}

func TestFailedExecsFailAsOnTheHost(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("data", "text")
		const script = `ln -sf nowhere dangling; ln -sf loop loop
			for p in missing data data/below . dangling loop ''; do probe exec plain "$p" x; done; rm dangling loop`
		want := w.host(script).ok().shows("ENOENT", "EACCES", "ENOTDIR", "ELOOP").stdout
		w.box(script).ok().prints(want)
	})
}

func TestRecordedArgumentsAreBoundedAndRedacted(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	token := "ghp_" + strings.Repeat("a1B2", 9)
	w.write("token", token)
	w.box(`/bin/true short "$(cat token)" "$(printf '\377\033')"
		/bin/true many $(seq 9000)
		/bin/true long "$(printf %8165s '')$(cat token)$(printf %99999s '')" "$(printf %99999s '')"`).ok()
	var got []string
	for _, r := range w.recordsOf("exec") {
		if r.Path == "/bin/true" {
			got = append(got, fmt.Sprint(r.Argv[1], " ", len(r.Argv), " ", r.Cut, " ", len(strings.Join(r.Argv, "")) <= 8<<10))
		}
	}
	if want := []string{"short 4 false true", "many 512 true true", "long 3 true true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if log := w.read(w.execStatus().Log); strings.Contains(log, token[:8]) || strings.Contains(log, "\x1b") {
		t.Error("the log holds a token or an escape")
	}
}

func TestDeniedProgramsDoNotStart(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("script", "#!/usr/bin/touch denied-script\n")
		const script = `ln -sf /usr/bin/touch link
			touch allowed
			touch denied-plain || echo "status $?"
			/usr/bin/touch denied-absolute || true
			./link denied-link || true
			./script || true
			probe exec plain /usr/bin/touch innocent denied-lie
			probe exec descriptor /usr/bin/touch x denied-descriptor
			probe exec undumpable /usr/bin/touch x denied-undumpable
			ls -d allowed denied-* 2>/dev/null | wc -l`
		w.box(script, "--rm").ok().prints("8\n")
		w.operatorSays(execRule("deny", "touch denied*"))
		r := w.box(script).ok().prints("status 126\nEACCES\nEACCES\nEACCES\n1\n").
			says(`cordon: refused by policy: touch denied-plain (the rule "touch denied*" denies it); to allow it`, "config.toml:", "Permission denied")
		// Once from the process, though two directories of PATH have it, and once in the summary.
		for _, name := range []string{"plain", "undumpable"} {
			if n := strings.Count(r.stderr, "refused by policy: touch denied-"+name+" ("); n != 2 {
				r.fail("%s is named %d times", name, n)
			}
		}
		if refused := w.execStatus().LastRun.Refused; len(refused) != 7 || refused[0].Argv[1] != "denied-plain" || refused[0].Count != 1 || refused[0].Rule != "touch denied*" {
			t.Errorf("status lists %+v", refused)
		}
		w.cordon("status").ok().shows("refused   touch denied-plain")
		w.cordon("run", "-q", "touch", "denied-top").exits(126).says("refused by policy: touch denied-top", "to allow it")
		w.cordon("run", "./link", "denied-top").exits(126)
		w.box(`printf '#!/bin/true\n' > tool; chmod +x tool; ./tool; cat script > tool; ./tool`).exits(126).says("denied-script")
		w.box("ls denied-top").exits(2)
	})
}

func TestPushingAsksByDefault(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("file", "")
		w.gitInit()
		const remote = "git init -q --bare /tmp/remote; git remote add origin /tmp/remote\n"
		const pushes = `git push -q origin main:a || true
			(cd /; /usr/bin/git -C "$OLDPWD" -c a.b=c push -q origin main:b) || true
			env X=1 git -c alias.p=push p -q origin main:c || true
			$(git --exec-path)/git-push -q origin main:d || true
			git -C /tmp/remote branch | wc -l`
		r := w.box(remote+`echo 1 > file; git stash push -q; git commit -q --allow-empty -m push; git log --grep push --format=%s
			git push -q --dry-run origin main
			`+pushes).ok().prints("push\n0\n").says("refused by policy: git push -q origin main:a", "nobody to ask", `match = "git push*", decision = "allow"`)
		if refused := w.execStatus().LastRun.Refused; len(refused) != 4 {
			r.fail("status lists %+v", refused)
		}
		w.operatorSays(execRule("allow", "git push*"))
		w.box(remote+pushes, "-b", "allowed").ok().prints("4\n")
	})
}

func TestUnreadableCallsFailOnlyUnderTheUsersRules(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := asUser(t)
	// The kernel shows nobody in the box the memory of a program that its user
	// may run but not read.
	w.mkdir(w.root + "/tools")
	sealed := w.root + "/tools/sealed"
	w.host("cp /usr/bin/env " + sealed).ok()
	must(t, os.Chown(sealed, 0, 0))
	must(t, os.Chmod(sealed, 0o711))
	script := sealed + " /bin/echo started"
	w.box(script, "--read", w.root+"/tools").ok().prints("started\n")
	if !slices.ContainsFunc(w.recordsOf("exec"), func(r execRecord) bool { return r.Unread && r.Caller == "sealed" }) {
		t.Errorf("no record says so: %+v", w.recordsOf("exec"))
	}
	w.operatorSays(execRule("deny", "something else"))
	w.box(script, "--read", w.root+"/tools").exits(126).prints("").says("refused by policy: a program started by sealed")
}

func TestOnlyTheUsersExecRulesNeedTheListener(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	outer := func(args ...string) result {
		return w.run(w.command("probe", append([]string{"exec", "listened", filepath.Join(binDir, "cordon"), "cordon"}, args...)...))
	}
	outer("run", "--workspace", "direct", "sh", "-c", "/bin/echo ran").ok().prints("ran\n")
	if state := w.execStatus().LastRun.Layers["exec_rules"]; state != "unavailable" {
		t.Errorf("the layer is %q", state)
	}
	w.operatorSays(execRule("ask", "rm *"))
	outer("run", "--workspace", "direct", "echo", "ran").exits(125).prints("").says(`cannot enforce the exec rule "rm *"`, "config.toml:")
}
