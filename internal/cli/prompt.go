package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// canPrompt reports whether a person sees stderr and types stdin.
func (a *app) canPrompt() bool { return isTerminal(a.stdin) && isTerminal(a.stderr) }

// printQuestion shows all of a question.
func printQuestion(w io.Writer, n approve.Notice) {
	waiting := ""
	if n.Waiting > 1 {
		waiting = fmt.Sprintf(", %d waiting", n.Waiting)
	}
	fmt.Fprintf(w, "%s  %s, in box %s (asked %s%s)\n  %s\n  because: %s\n",
		n.ID, text.Escape(n.Action), n.Box, ago(n.Asked), waiting, text.Escape(n.Subject), text.Escape(n.Reason))
}

// errSkipped is what comes of a prompt that got an empty line.
var errSkipped = errors.New("skipped")

// prompt shows a question and reads a person's answer, until ctx ends.
func (a *app) prompt(ctx context.Context, n approve.Notice) (approve.Answer, error) {
	fmt.Fprintln(a.stderr)
	printQuestion(a.stderr, n)
	choices := map[string]approve.Answer{
		"y": {Allowed: true, Scope: approve.Once}, "yes": {Allowed: true, Scope: approve.Once},
		"r": {Allowed: true, Scope: approve.ForRun}, "run": {Allowed: true, Scope: approve.ForRun},
		"a": {Allowed: true, Scope: approve.Always}, "always": {Allowed: true, Scope: approve.Always},
		"n": {Scope: approve.Once}, "no": {Scope: approve.Once},
	}
	offer := "[y]es once, for this [r]un, [a]lways, [n]o, Enter to skip"
	switch n.Action {
	case "apply":
		offer = "[y]es, [a]lways for these paths, [N]o"
	case approve.Effect:
		offer = "[y]es once, [n]o, Enter to skip"
		maps.DeleteFunc(choices, func(_ string, a approve.Answer) bool { return a.Scope != approve.Once })
	}
	for {
		// What was typed before the question was there is no answer to it.
		if err := sys.DropInput(int(a.stdin.Fd())); err != nil {
			return approve.Answer{}, err
		}
		// A long subject may have pushed its own beginning off the screen.
		fmt.Fprintf(a.stderr, "Allow %s %s?\n%s: ", text.Escape(n.Action), text.Escape(n.Short()), offer)
		line, err := a.readTyped(ctx)
		if err != nil {
			fmt.Fprintln(a.stderr)
			return approve.Answer{}, err
		}
		if line = strings.ToLower(strings.TrimSpace(line)); line == "" {
			return approve.Answer{}, errSkipped
		}
		if answer, ok := choices[line]; ok {
			return answer, nil
		}
	}
}

// readTyped returns the next line from the terminal, unless ctx ends first.
func (a *app) readTyped(ctx context.Context) (string, error) {
	const glanceMS = 100
	var line []byte
	for ctx.Err() == nil {
		n, err := sys.AwaitInput(int(a.stdin.Fd()), glanceMS)
		if errors.Is(err, unix.EINTR) || err == nil && n == 0 {
			continue
		}
		var typed [1]byte
		if _, err := a.stdin.Read(typed[:]); err != nil || typed[0] == '\n' || typed[0] == '\r' {
			return string(line), err
		}
		line = append(line, typed[0])
	}
	return "", ctx.Err()
}
