package cli

import (
	"context"
	"fmt"
	"strings"

	"cordon/internal/box"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/sys"
	"cordon/internal/text"
)

// attest asks the person at the terminal about each manual check. No flag answers for one.
func (a *app) attest(b *box.Box, contracts []check.Contract, snapshot *box.Snapshot) (results []check.Result, err error) {
	for _, c := range contracts {
		r, err := check.Attest(b, c, snapshot.Digest, func() (bool, error) { return a.askToAttest(c, snapshot) })
		if err != nil {
			return nil, err
		}
		if results = append(results, r); !a.json {
			a.printResult(r, false)
		}
	}
	return results, nil
}

func (a *app) askToAttest(c check.Contract, snapshot *box.Snapshot) (bool, error) {
	if !a.canPrompt() {
		a.printError(fault.New("only a person can attest check %s", c.Name).Hint("run this on a terminal"))
		return false, exitStatus(statusWaiting)
	}
	fmt.Fprintf(a.stderr, "check %s, of %s in box %s (digest %s):\n  %s\n", c.Name,
		text.Count(len(snapshot.Set.Changes), "change"), snapshot.Box, snapshot.Digest, text.Escape(c.Description))
	for {
		// What was typed before the question was there is no answer to it.
		if err := sys.DropInput(int(a.stdin.Fd())); err != nil {
			return false, err
		}
		fmt.Fprint(a.stderr, "Have you seen that this holds? [y]es, [n]o, Enter to leave it: ")
		line, err := a.readTyped(context.Background())
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case err != nil || answer == "":
			a.notef("nothing was recorded for check %s", c.Name)
			return false, exitStatus(statusWaiting)
		case answer == "y" || answer == "yes":
			return true, nil
		case answer == "n" || answer == "no":
			return false, nil
		}
	}
}
