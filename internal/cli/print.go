package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/sys"
	"cordon/internal/text"
)

// note says one line on stderr. Whatever is in it stays text.
func (a *app) note(line string) {
	end := "\n"
	// During a run the terminal may be raw.
	if sys.RawOutput(int(a.stderr.Fd())) {
		end = "\r\n"
	}
	fmt.Fprint(a.stderr, "cordon: ", text.Escape(line), end)
}

func (a *app) notef(format string, args ...any) { a.note(fmt.Sprintf(format, args...)) }

// printError gives the cause, and beneath it the next step.
func (a *app) printError(err error) {
	for cause := range strings.SplitSeq(err.Error(), "\n") {
		a.note(cause)
	}
	hint := fault.HintOf(err)
	if hint == "" && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		hint = "free some disk space and try again; `cordon gc` removes old boxes"
	}
	for line := range strings.Lines(hint) {
		fmt.Fprintln(a.stderr, " ", text.Escape(strings.TrimSuffix(line, "\n")))
	}
}

// printJSON writes one value to stdout, with nothing in it that a terminal
// would act on.
func (a *app) printJSON(value any) error {
	out, err := inertJSON(value)
	if err == nil {
		_, err = a.stdout.Write(out)
	}
	return err
}

func inertJSON(value any) (out []byte, err error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		out = append(journal.AppendInert(out, []byte(line)), '\n')
	}
	return out, nil
}

// printTable writes rows to stdout in aligned columns, with each cell escaped.
func (a *app) printTable(rows [][]string) error {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Escape(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return w.Flush()
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// progress returns a function that shows how a copy is going, once it has
// proved slow. The total is not known, so the bar only sweeps.
func (a *app) progress() func(files int, bytes int64) {
	const quietFor, redrawEvery, width = 500 * time.Millisecond, 100 * time.Millisecond, 12
	var next time.Time
	frame := 0
	return func(files int, bytes int64) {
		switch now := time.Now(); {
		case files == 0:
			if frame > 0 {
				fmt.Fprint(a.stderr, "\r\x1b[K")
			}
			next, frame = time.Time{}, 0
		case next.IsZero():
			next = now.Add(quietFor)
		case now.After(next):
			if next = now.Add(redrawEvery); isTerminal(a.stderr) {
				bar := strings.Repeat(" ", frame%width) + "==="
				fmt.Fprintf(a.stderr, "\r\x1b[Kcordon: copying [%-*s] %s, %s", width+2, bar, text.Count(files, "file"), text.Size(bytes))
				frame++
			}
		}
	}
}
