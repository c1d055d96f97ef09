package cli

import (
	"cmp"
	"errors"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/output"
	"cordon/internal/text"
)

type tailJSON struct {
	Stream string       `json:"stream"`
	State  output.State `json:"state"`
	journal.Tail
	Text       string `json:"text,omitempty"`
	TextBase64 []byte `json:"text_base64,omitempty"`
}

// showOutput takes its argument for a folder if it has a slash, and else for a run.
func (a *app) showOutput(args []string, f logFlags, limited bool) error {
	name := f.Run
	if f.Run = ""; !f.Empty() || f.follow || limited {
		return fault.Usage("--output shows one run's output, so its only filter is --run")
	}
	if len(args) == 1 && name == "" && !strings.ContainsAny(args[0], "/.") {
		name, args = args[0], nil
	}
	dir, err := a.logDir(args)
	if err != nil {
		return err
	}
	run, exit, err := findRun(dir, cmp.Or(name, "last"))
	if err != nil {
		return err
	}
	if exit == nil {
		return fault.New("run %s has no exit record: it is still going, or its supervisor was killed", run).Hint("output is kept when a run ends")
	}
	tails, err := output.Load(dir, run, exit.Output)
	if err != nil {
		return err
	}
	if a.json {
		listed := []tailJSON{}
		for _, t := range tails {
			listed = append(listed, tailJSON{t.Stream.String(), t.State, t.Tail, string(t.Data), unlessUTF8(string(t.Data))})
		}
		err = a.printJSON(struct {
			Run    string     `json:"run"`
			Output []tailJSON `json:"output"`
		}{run, listed})
	} else if len(tails) == 0 {
		a.notef("no output of run %s was kept", run)
	}
	for _, t := range tails {
		switch {
		case t.State == output.Missing:
			err = errors.Join(err, fault.New("run %s, %s: missing, and gc did not take it", run, t.Stream))
		case t.State == output.Altered:
			err = errors.Join(err, fault.New("run %s, %s: altered, so it is not shown; the log has the hash %s", run, t.Stream, t.SHA256))
		case !a.json:
			err = errors.Join(err, a.printTail(run, t))
		}
	}
	return err
}

func (a *app) printTail(run string, t output.Kept) error {
	content, what := string(t.Data), text.Count(int(t.Bytes), "byte")
	switch {
	case t.State == output.Pruned:
		a.notef("run %s, %s: pruned; it was %s", run, t.Stream, what)
		return nil
	case t.Cut:
		what = "the end of " + what
	}
	a.notef("run %s, %s: %s", run, t.Stream, what)
	if isTerminal(a.stdout) {
		content = text.EscapeLines(strings.TrimSuffix(strings.ReplaceAll(content, "\r\n", "\n"), "\n")) + "\n"
	}
	_, err := a.stdout.WriteString(content)
	return err
}
