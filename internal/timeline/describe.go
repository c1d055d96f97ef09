// Package timeline turns a log's records into words for people, and chooses
// among them. Its strings hold whatever bytes the log does: whoever shows one
// escapes it.
package timeline

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// Summary says in one line what a record holds.
func Summary(r journal.Record) string {
	line := summary(r)
	_, saysSo := r.Event.(journal.Hook)
	return choose(r.Uncontained && !saysSo, "[uncontained] ", "") + line
}

func summary(r journal.Record) string {
	switch e := r.Event.(type) {
	case journal.Header:
		return fmt.Sprintf("id %s, format %d", e.ID, e.Version)
	case journal.Start:
		return describePurpose(e) + text.Shell(e.Argv...)
	case journal.Exit:
		return describeExit(e)
	case journal.Up:
		return fmt.Sprintf("the box is warm; backend %s, workspace %s", e.Backend, e.Workspace) +
			unlessEmpty("; policy %.12s", strings.TrimPrefix(e.PolicyDigest, "sha256:")) + unlessEmpty("; harness: %s", e.Harness) +
			unlessEmpty("; secrets: %s", strings.Join(e.Secrets, " ")) + unlessEmpty("; exposed: %s", strings.Join(e.Exposed, " ")) + unlessEmpty("; %s", image(e.Image))
	case journal.Down:
		return fmt.Sprintf("the box ended (%s) after %v, %s pending", e.Reason, time.Duration(e.DurationMS)*time.Millisecond, text.Count(e.Changes, "change"))
	case journal.Exec:
		return describeExec(e)
	case journal.Check:
		return describeCheck(e)
	case journal.Envelope:
		return describeEnvelope(e)
	case journal.Receipt:
		return describeReceipt(e)
	case journal.Hook:
		return describeHook(e)
	case journal.Work:
		return describeWork(e)
	case journal.Tool:
		return choose(e.Refused == "", "", "refused ") + e.Name + unlessEmpty(" %s", e.Subject) + unlessEmpty(" (%s)", e.Refused)
	case journal.Network:
		return choose(e.Allowed, "allowed ", "refused ") + Place(e.Host, e.Port) + unlessEmpty(" at %s", e.Address) + times(e.Count) + unlessEmpty(" (%s)", e.Reason)
	case journal.Allow:
		return "the user allowed " + e.Rule
	case journal.Secret:
		if e.Refused != "" {
			return fmt.Sprintf("not sent to %s: %s %s", Place(e.Host, e.Port), e.Name, e.Refused)
		}
		return fmt.Sprintf("%s sent to %s, use %d", e.Name, Place(e.Host, e.Port), e.Use)
	case journal.Revoke:
		return "the user revoked " + e.Name
	case journal.Signature:
		if e.Refused != "" {
			return "refused: " + e.Refused
		}
		return fmt.Sprintf("key %s signed in as %s at %s", e.Key, e.User, Place(e.Host, e.Port))
	case journal.Question:
		return fmt.Sprintf("%s asks for %s: %s", e.ID, e.Action, e.Subject) + unlessEmpty(" (%s)", e.Reason)
	case journal.Answer:
		return describeAnswer(e)
	case journal.Drop:
		return choose(e.Restored, "a person gave back ", "the box gave up ") + e.Action + unlessEmpty(" %s", e.Match)
	case journal.Apply:
		return describeChanges(journal.Changes(e))
	case journal.Discard:
		return describeChanges(journal.Changes(e))
	case journal.Adopt:
		return "from box " + e.From + ": " + describeChanges(e.Changes)
	case journal.Fetch:
		return fmt.Sprintf("the work left at %s %s was %s", e.Backend, e.Place, strings.ReplaceAll(e.Outcome, "_", " "))
	case journal.Undo:
		return describeChanges(journal.Changes(e))
	case journal.Recover:
		return describeRecovery(r.Seq, e)
	case journal.Held:
		return fmt.Sprintf("%s %s (%s)", choose(e.Replaced, "replaced:", "new:"), text.Shell(e.Path), e.Reason)
	case journal.Assertion:
		return fmt.Sprintf("worker %s at %s has signed for the box's layers and limits, with key %.12s", e.Worker, e.Address, e.Key)
	case journal.Rekey:
		return fmt.Sprintf("the key changed: up to record %d it was %s (%s)", e.Records, e.Key, e.Level)
	case journal.Export:
		return fmt.Sprintf("an archive was made, with statement %.12s", e.StatementSHA256)
	}
	if line := describeAgent(r.Event); line != "" {
		return line
	}
	return ownMembers(r.Line)
}

// Denied reports whether a record says that something was refused.
func Denied(r journal.Record) bool {
	switch e := r.Event.(type) {
	case journal.Network:
		return !e.Allowed
	case journal.Secret:
		return e.Refused != ""
	case journal.Signature:
		return e.Refused != ""
	case journal.Exec:
		return e.Refused != ""
	case journal.Hook:
		return e.Refused != ""
	case journal.Tool:
		return e.Refused != ""
	case journal.Answer:
		return !e.Allowed
	}
	return false
}

// Setting says, in a few lines, what was in force for a run.
func Setting(e journal.Start) []string {
	lines := []string{fmt.Sprintf("in %s; backend %s, workspace %s", text.Shell(e.Dir), e.Backend, e.Workspace) +
		choose(e.Uncontained, ", UNCONTAINED", "") + choose(e.Throwaway, ", throwaway", "") +
		unlessEmpty("; git %.12s", e.GitHead) + unlessEmpty("; policy %.12s", strings.TrimPrefix(e.PolicyDigest, "sha256:"))}
	add := func(parts ...string) {
		if parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" }); len(parts) > 0 {
			lines = append(lines, strings.Join(parts, "; "))
		}
	}
	add(choose(e.Executable != "", "program "+text.Shell(e.Executable)+unlessEmpty(", sha256 %.12s", e.ExecutableSHA256), ""),
		unlessEmpty("harness: %s", e.Harness), unlessEmpty("secrets: %s", strings.Join(e.Secrets, " ")), unlessEmpty("exposed: %s", strings.Join(e.Exposed, " ")))
	add(image(e.Image))
	byState := map[string][]string{}
	for _, layer := range slices.Sorted(maps.Keys(e.Layers)) {
		byState[e.Layers[layer]] = append(byState[e.Layers[layer]], layer)
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		add(state + ": " + strings.Join(byState[state], ", "))
	}
	return lines
}

func image(i *journal.Image) string {
	if i == nil {
		return ""
	}
	return "image " + i.Name + " on " + i.Engine + choose(i.Unpinned, ", NOT PINNED, which was "+i.ID, "")
}

// Place spells a host and a port. A look-up has no port.
func Place(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func describeExit(e journal.Exit) string {
	line := fmt.Sprintf("status %d%s after %v", e.Code, unlessEmpty(" (%s)", e.Reason), time.Duration(e.DurationMS)*time.Millisecond) +
		choose(e.Uncounted, "", ", "+text.Count(e.Changes, "change")+" pending")
	switch n := e.Output.Terminal.Bytes + e.Output.Stdout.Bytes + e.Output.Stderr.Bytes; {
	case n >= 1024:
		line += ", " + text.Size(n) + " of output"
	case n > 0:
		line += ", " + text.Count(int(n), "byte") + " of output"
	}
	return line
}

func describeExec(e journal.Exec) string {
	line := text.Shell(e.Argv...) + choose(e.Cut, " …", "")
	switch {
	case e.Omitted > 0:
		return text.Count(e.Omitted, "more program") + ", too fast to record one by one"
	case e.Unread:
		line = "a program that could not be read from its caller" + unlessEmpty(", %s", e.Caller)
	case len(e.Argv) == 0 || path.Base(e.Argv[0]) != path.Base(e.Path):
		// The caller chooses the first word, and may have lied in it.
		line += " [program " + text.Shell(e.Path) + "]"
	}
	line += choose(e.File != "", " [file "+text.Shell(e.File)+"]", "")
	return choose(e.Refused != "", "refused ", "") + line + unlessEmpty(" (%s)", e.Refused) +
		choose(e.Rule != "", " [rule "+text.Shell(e.Rule)+unlessEmpty(" of %s", e.Source)+"]", "")
}

func describeAnswer(e journal.Answer) string {
	line := e.ID + choose(e.Allowed, " allowed", " refused")
	switch e.By {
	case "person":
		return line + choose(e.Scope == "run", " for the run", " "+e.Scope) + " by a person"
	case "remembered":
		return line + " by an earlier answer"
	}
	return line + " with no person's answer (" + e.By + ")"
}

func describeChanges(e journal.Changes) string {
	const mostListed = 8
	listed := e.Paths[:min(len(e.Paths), mostListed)]
	line := text.Count(e.Count, "change") + unlessEmpty(", digest %.12s", e.Digest) + unlessEmpty(", commit %.12s", e.Commit) + unlessEmpty(": %s", text.Shell(listed...))
	if len(listed) > 0 && e.Count > len(listed) {
		line += fmt.Sprintf(" and %d more", e.Count-len(listed))
	}
	return line
}

func describeRecovery(seq int64, e journal.Recover) string {
	line := "a writer died"
	if e.Unattested == 1 {
		line += fmt.Sprintf("; unattested: record %d", seq-1)
	} else if e.Unattested > 1 {
		line += fmt.Sprintf("; unattested: records %d-%d", seq-e.Unattested, seq-1)
	}
	if e.TornBytes > 0 {
		line += "; dropped an unfinished line of " + text.Count(e.TornBytes, "byte")
	}
	return line
}

// ownMembers spells a record of a later version as JSON, less the members that
// every record begins with.
func ownMembers(line []byte) string {
	rest := line[1:]
	for _, name := range []string{"seq", "prev", "type", "time", "run"} {
		if after, ok := bytes.CutPrefix(rest, []byte(`"`+name+`":`)); ok {
			if value, more, found := bytes.Cut(after, []byte(`,"`)); !found {
				return "{}"
			} else if !bytes.ContainsAny(value, `\{[`) {
				rest = after[len(after)-len(more)-1:]
			}
		}
	}
	return "{" + string(rest)
}

func times(count int) string { return choose(count > 1, fmt.Sprintf(", %d times", count), "") }

func choose(yes bool, a, b string) string {
	if yes {
		return a
	}
	return b
}

func unlessEmpty(format, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}
