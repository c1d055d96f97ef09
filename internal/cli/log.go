package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

type logFlags struct {
	timeline.Filter
	last           int
	follow, output bool
}

func (a *app) logCommand() *cobra.Command {
	var f logFlags
	cmd := &cobra.Command{
		Use:   "log [DIR] [--output [RUN]]",
		Short: "Show what ran in a box, what it reached, and what was applied",
		Long: `Show a box's log, oldest record first, or the log in DIR. With --json, print
one record a line, as it is stored. A record is shown if it passes every filter.
This does not check the log; cordon verify does.

A RUN is a run's id, the beginning of one, or "last".`,
		Example: `  cordon log
  cordon log --denied --since 1h
  cordon log -f -n 20 --type network,exec
  cordon log --output           # the end of what the last run printed
  cordon log --json | jq 'select(.type == "network")'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch limited := cmd.Flags().Changed("last"); {
			case f.last < 0:
				return fault.Usage("-n takes a number of records, from 0 up")
			case f.output:
				return a.showOutput(args, f, limited)
			case !limited:
				f.last = -1
			}
			return a.showLog(args, f)
		},
	}
	moment := func(t *time.Time) textFlag {
		return textFlag{"TIME", func(s string) (err error) {
			*t, err = timeline.ParseTime(s, time.Now())
			return err
		}}
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Run, "run", "", "only the records of `RUN`")
	flags.StringSliceVar(&f.Types, "type", nil, "only records of these `TYPES`, such as start,exec,network,question")
	flags.Var(moment(&f.Since), "since", "only from this time on: 10m, 2d, 14:30, 2026-01-31")
	flags.Var(moment(&f.Until), "until", "only before this time")
	flags.BoolVar(&f.Denied, "denied", false, "only what was refused")
	flags.StringVar(&f.Text, "grep", "", "only records whose summary holds `TEXT`")
	flags.IntVarP(&f.last, "last", "n", 0, "only the last `N` records that pass")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on showing records as they are written")
	flags.BoolVar(&f.output, "output", false, "show the end of a run's output instead")
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

const nameALog = "name the folder that holds " + journal.LogFile + " and " + journal.SealFile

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
	switch info, err := os.Stat(args[0]); {
	case err != nil:
		return "", fault.Usage("cannot read %s: %w", args[0], errors.Unwrap(err)).Hint("check the path; for a box, use -b NAME")
	case namesArchive(args[0]):
		return "", fault.Usage("%s is not a folder", args[0]).Hint(nameALog + "; `tar -xf` unpacks them from an archive")
	case !info.IsDir():
		return "", fault.Usage("%s is not a folder", args[0]).Hint(nameALog)
	}
	a.logFolder = args[0]
	return args[0], nil
}

func (a *app) showLog(args []string, f logFlags) (err error) {
	const pollEvery = 100 * time.Millisecond
	dir, err := a.logDir(args)
	if err != nil {
		return err
	}
	if f.Run != "" {
		if f.Run, _, err = findRun(dir, f.Run); err != nil {
			return err
		}
	}
	for i, name := range f.Types {
		f.Types[i] = strings.ToLower(strings.TrimSpace(name))
	}
	skip := 0
	if f.last >= 0 {
		for r, err := range journal.Read(dir) {
			if err == nil && f.Matches(r) { // the second pass reports an error
				skip++
			}
		}
		skip -= f.last
	}
	p := logPrinter{out: bufio.NewWriter(a.stdout), json: a.json, headings: f.Empty() || f.Run != ""}
	log, seen := journal.Follower{Dir: dir}, false
	for first := true; ; first = false {
		err := log.Next(func(r journal.Record) bool {
			if seen = true; f.Matches(r) {
				if skip--; skip < 0 {
					p.print(r)
				}
			}
			return true
		})
		if errors.Is(err, fs.ErrNotExist) && len(args) == 0 && !seen {
			if err = nil; first {
				a.note("this box has no log yet")
			}
		} else if errors.Is(err, fs.ErrNotExist) && !seen {
			err = fault.New("there is no log in %s", dir).Hint(nameALog + "; for a box, use -b NAME")
		}
		if first && seen && !p.printed && !f.follow && !f.Empty() && f.last != 0 && !a.json {
			a.note("no record passes the filters" + unknownType(f.Types))
		}
		if err = errors.Join(p.out.Flush(), err); err != nil || !f.follow {
			return err
		}
		time.Sleep(pollEvery)
		if err := a.stdout.check(); err != nil {
			return err
		}
	}
}

// unknownType explains a filter that may be a slip. It is no error, since a later
// release may have written records of that type.
func unknownType(types []string) string {
	known := journal.Types()
	for _, name := range types {
		if !slices.Contains(known, name) {
			slices.Sort(known)
			return fmt.Sprintf("; %q is not one of the types: %s", name, strings.Join(known, ", "))
		}
	}
	return ""
}

// logPrinter gives each record one line. Only those start with a number.
type logPrinter struct {
	out      *bufio.Writer
	json     bool
	headings bool // say above each start what was in force
	printed  bool
}

func (p *logPrinter) print(r journal.Record) {
	defer func() { p.printed = true }()
	if p.json {
		fmt.Fprintf(p.out, "%s\n", journal.AppendInert(nil, r.Line))
		return
	}
	if start, ok := r.Event.(journal.Start); ok && p.headings && !start.OfAgent() {
		if p.printed {
			fmt.Fprintln(p.out)
		}
		lead := "run " + r.Run + " "
		for _, line := range timeline.Setting(start) {
			fmt.Fprintln(p.out, text.Escape(lead+line))
			lead = "    "
		}
	}
	fmt.Fprintf(p.out, "%4d  %s  %-12s  %-8s  %s\n", r.Seq, r.Time.Local().Format(time.DateTime),
		text.Escape(r.Run), text.Escape(r.Event.Type()), text.Escape(timeline.Summary(r)))
}

// findRun returns the id of the run that name stands for, and its exit record
// if it has one.
func findRun(dir, name string) (id string, exit *journal.Exit, err error) {
	for r, err := range journal.Read(dir) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return "", nil, err
		}
		switch e := r.Event.(type) {
		case journal.Start:
			if name != "last" && !strings.HasPrefix(r.Run, strings.ToLower(name)) {
				break
			}
			if name != "last" && id != "" && id != r.Run {
				return "", nil, fault.Usage("%s could be the run %s or %s", name, id, r.Run).Hint("give more of the id")
			}
			id, exit = r.Run, nil
		case journal.Exit:
			if r.Run == id {
				exit = &e
			}
		}
	}
	if id == "" {
		return "", nil, fault.Usage("the log has no run %q", name).Hint("`cordon log --type start` lists its runs")
	}
	return id, exit, nil
}
