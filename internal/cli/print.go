package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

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
	for line := range strings.Lines(a.nextStep(err)) {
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

// printDone is --json for a command that otherwise only says on stderr what it has done.
func (a *app) printDone(report any) error {
	if !a.json {
		return nil
	}
	return a.printJSON(report)
}

type removedJSON struct {
	Removed []string `json:"removed"`
}
