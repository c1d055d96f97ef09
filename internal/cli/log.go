package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
)

func (a *app) logCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [DIR]",
		Short: "Show what ran in a box, what it reached, and what was applied",
		Long: `Show a box's log, oldest record first, or the log in DIR. With --json, print
one record a line. This does not check the log; cordon verify does.`,
		Example: `  cordon log
  cordon log --json | jq 'select(.type == "network")'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.showLog(args) },
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// logDir returns the folder that args name, or else that of the box's log.
func (a *app) logDir(args []string) (string, error) {
	if len(args) == 0 {
		b, exists, err := a.openBox()
		if err != nil && !exists { // the log of a damaged box can still be read
			return "", err
		}
		return b.Path, nil
	}
	if a.flags.Run.Box != "" {
		return "", fault.Usage("name a box or a folder, not both")
	}
	if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
		return "", fault.Usage("%s is not a folder", args[0]).Hint("name the folder that holds %s and %s", journal.LogFile, journal.SealFile)
	}
	return args[0], nil
}

func (a *app) showLog(args []string) error {
	dir, err := a.logDir(args)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	for r, err := range journal.Read(dir) {
		switch {
		case errors.Is(err, fs.ErrNotExist) && len(args) == 0:
			a.note("this box has no log yet")
		case err != nil:
			return errors.Join(out.Flush(), err)
		case a.json:
			fmt.Fprintf(out, "%s\n", journal.AppendInert(nil, r.Line))
		default:
			lead := fmt.Sprintf("%4d  %s  %-12s  %-7s  ", r.Seq, r.Time.Local().Format(time.DateTime), text.Escape(r.Run), text.Escape(r.Event.Type()))
			for _, line := range describeRecord(r) {
				fmt.Fprintln(out, lead+text.Escape(line))
				lead = "      "
			}
		}
	}
	return out.Flush()
}

// describeRecord says what a record holds: a line, then any of detail.
func describeRecord(r journal.Record) []string {
	switch e := r.Event.(type) {
	case journal.Header:
		return []string{fmt.Sprintf("id %s, format %d", e.ID, e.Version)}
	case journal.Start:
		return describeStart(e)
	case journal.Network:
		verdict := "refused "
		if e.Allowed {
			verdict = "allowed "
		}
		line := verdict + place(e.Host, e.Port) + unlessEmpty(" at %s", e.Address)
		if e.Count > 1 {
			line += fmt.Sprintf(", %d times", e.Count)
		}
		return []string{line + unlessEmpty(" (%s)", e.Reason)}
	case journal.Allow:
		return []string{"the user allowed " + e.Rule}
	case journal.Secret:
		if e.Refused != "" {
			return []string{fmt.Sprintf("not sent to %s: %s %s", place(e.Host, e.Port), e.Name, e.Refused)}
		}
		return []string{fmt.Sprintf("%s sent to %s, use %d", e.Name, place(e.Host, e.Port), e.Use)}
	case journal.Revoke:
		return []string{"the user revoked " + e.Name}
	case journal.Signature:
		if e.Refused != "" {
			return []string{"refused: " + e.Refused}
		}
		return []string{fmt.Sprintf("key %s signed in as %s at %s", e.Key, e.User, place(e.Host, e.Port))}
	case journal.Exit:
		return []string{fmt.Sprintf("status %d%s after %v, %s pending", e.Code, unlessEmpty(" (%s)", e.Reason),
			time.Duration(e.DurationMS)*time.Millisecond, text.Count(e.Changes, "change"))}
	case journal.Apply:
		return describeLoggedChanges(journal.Changes(e))
	case journal.Discard:
		return describeLoggedChanges(journal.Changes(e))
	case journal.Undo:
		return describeLoggedChanges(journal.Changes(e))
	case journal.Recover:
		line := "a writer died"
		if e.Unattested > 0 {
			line += "; unattested: " + describeStretch(journal.Stretch{First: r.Seq - e.Unattested, Last: r.Seq - 1})
		}
		if e.TornBytes > 0 {
			line += "; dropped an unfinished line of " + text.Count(e.TornBytes, "byte")
		}
		return []string{line}
	}
	return []string{string(r.Line)}
}

func describeStart(e journal.Start) []string {
	where := fmt.Sprintf("in %s; backend %s, workspace %s", text.Shell(e.Dir), e.Backend, e.Workspace)
	if e.Throwaway {
		where += ", throwaway"
	}
	lines := []string{text.Shell(e.Argv...), where + unlessEmpty("; git %.12s", e.GitHead) + unlessEmpty("; policy %.12s", strings.TrimPrefix(e.PolicyDigest, "sha256:"))}
	if e.Executable != "" {
		lines = append(lines, "program "+text.Shell(e.Executable)+unlessEmpty(", sha256 %.12s", e.ExecutableSHA256))
	}
	for _, list := range [][2]string{{"harness: ", e.Harness}, {"secrets: ", strings.Join(e.Secrets, " ")}, {"exposed: ", strings.Join(e.Exposed, " ")}} {
		if list[1] != "" {
			lines = append(lines, list[0]+list[1])
		}
	}
	byState := map[string][]string{}
	for _, layer := range slices.Sorted(maps.Keys(e.Layers)) {
		byState[e.Layers[layer]] = append(byState[e.Layers[layer]], layer)
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		lines = append(lines, state+": "+strings.Join(byState[state], ", "))
	}
	return lines
}

func describeLoggedChanges(e journal.Changes) []string {
	lines := []string{text.Count(e.Count, "change") + unlessEmpty(", digest %.12s", e.Digest)}
	if listed := e.Paths[:min(len(e.Paths), mostListed)]; len(listed) > 0 {
		if lines = append(lines, text.Shell(listed...)); e.Count > len(listed) {
			lines[1] += fmt.Sprintf(" and %d more", e.Count-len(listed))
		}
	}
	return lines
}

func unlessEmpty(format, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}
