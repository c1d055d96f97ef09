// Package check runs a project's checks where the agent has no say, and tells
// whether what a box holds has passed them.
//
// A result is a record in the box's log, bound to three digests: of the contract,
// of the base (the project as the host has it) and of the change set. It counts
// only while all three are what they were, and only if the seal covers it.
//
// Beside the log, the empty file "checked" says that there may be results. It
// saves other boxes the reading of their logs, and vouches for nothing.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// AdHocName is the usual name of a check that is given on the command line.
const AdHocName = "command"

// Contract is what one check demands. It comes from the host's side.
type Contract struct {
	Name string
	policy.Check
	// AdHoc says that it is not one of the configuration's. Its result counts for
	// an apply only in a project that has none.
	AdHoc bool
}

// Configured returns the checks with these names, or all in the order of their
// names. Without names, there may be none.
func Configured(p *policy.Policy, names ...string) (contracts []Contract, err error) {
	all := slices.Sorted(maps.Keys(p.Config.Checks))
	if len(names) == 0 {
		names = all
	}
	for i, name := range names {
		switch c := p.Config.Checks[name]; {
		case slices.Contains(names[:i], name):
		case c != nil:
			contracts = append(contracts, Contract{Name: name, Check: *c})
		case len(all) == 0:
			return nil, fault.Usage("there is no check called %.100q", name).Hint(howToAdd)
		default:
			return nil, fault.Usage("there is no check called %.100q", name).
				Hint("the nearest is %q; a command goes after --, as in `cordon check -- make test`", policy.Nearest(name, all))
		}
	}
	return contracts, nil
}

const howToAdd = `add [checks.test] with run = ["make", "test"] to ` + policy.ProjectFile + ", or give a command: cordon check -- make test"

// Digest identifies all that bears on the verdict.
func (c Contract) Digest() string {
	if c.Manual {
		return fsx.Sum(fmt.Appendf(nil, "cordon-contract 1 manual %q", c.Description))
	}
	return fsx.Sum(fmt.Appendf(nil, "cordon-contract 1 run %q %q %q %d %d %q %d %q",
		c.Run, cmp.Or(c.Dir, "."), c.Env, c.Timeout, c.Exit, c.OutputMustMatch, c.MinTests, c.JUnit))
}

// Validate refuses a list that could prove nothing: one that is empty, or that has
// an empty check or an unfilled template.
func Validate(contracts []Contract) error {
	if len(contracts) == 0 {
		return fault.Usage("there is nothing to check").Hint(howToAdd)
	}
	for _, c := range contracts {
		if err := cmp.Or(policy.CheckName(strings.ReplaceAll(c.Name, ":", "-")), c.Validate()); err != nil {
			return fault.Usage("check %.100s: %w", c.Name, err)
		}
		if blank := c.unfilled(); blank != "" {
			return fault.Usage("check %s is a template that has not been filled in: %.100q", c.Name, blank).Hint("put what the check really is in its place")
		}
		for _, e := range c.OutputMustMatch {
			if err := e.UnmarshalText([]byte(e)); err != nil {
				return fault.Usage("check %s: %w", c.Name, err)
			}
		}
	}
	return nil
}

// The ways in which a template marks what is to be filled in. Some words do so only
// in a program's place, since `grep TODO` is a fair check.
const (
	blankWord    = `(?i)^(\{\{ *[a-z][\w -]*\}\}|<(your|insert|fill|replace|todo|path|command|cmd|test)([ _/-][^<>=]*)?>|<[\w -]+[ _-](command|cmd|here)>|_*(change|replace|fill)[ _-]?(me|this)_*)$`
	blankProgram = `^( +|<.*>|\{\{.*\}\}|\$\{?\w+\}?|\.\.\.|…|CMD|COMMAND|(?i:(todo|tbd|fixme|xxx|placeholder)(:.*)?|your[_-].*))$`
)

// unfilled returns a word that is still a template's, or "".
func (c Contract) unfilled() string {
	words := c.Run
	if c.Manual {
		words = []string{strings.TrimSpace(c.Description)}
	} else if words[0] == "echo" && len(words) > 1 {
		words = words[1:]
	}
	if regexp.MustCompile(blankProgram).MatchString(words[0]) {
		return words[0]
	}
	blank := regexp.MustCompile(blankWord)
	for _, word := range slices.Concat(words, policy.Spell(c.OutputMustMatch), []string{string(c.Dir)}) {
		if blank.MatchString(word) {
			return word
		}
	}
	return ""
}
