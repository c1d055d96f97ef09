package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// CheckKeys is the [check] table, which holds for every check.
type CheckKeys struct {
	Network *bool `toml:"network" class:"grant" flag:"network" digest:"-" doc:"Give checks the hosts, ports and sockets that a run has. Without it, only their setup steps reach the hosts." see:"checks.md#the-box-of-a-check"`
}

// ApplyKeys is the [apply] table.
type ApplyKeys struct {
	Verified *bool `toml:"verified" class:"restrict" flag:"verified" digest:"-" doc:"Apply nothing but a whole change set on which every check has a fresh pass." see:"checks.md#apply---verified"`
}

// Check is a [checks.NAME] table. Nothing in it can give a run more than it has.
type Check struct {
	Description     string       `toml:"description" json:"description,omitempty" doc:"What it shows. Of a manual check, what the person is to confirm."`
	Run             []string     `toml:"run" json:"run,omitempty" doc:"The program and its arguments. No shell reads them."`
	Dir             Subdir       `toml:"dir" json:"dir,omitempty" doc:"Its working directory, from the top of the project."`
	Env             []Assignment `toml:"env" json:"env,omitempty" doc:"Variables to set, as NAME=VALUE."`
	Timeout         Duration     `toml:"timeout" json:"-" doc:"End it after this long; 30m if unset. It cannot exceed limits.timeout."`
	Exit            int          `toml:"exit" json:"exit,omitempty" doc:"The exit status that it must have; 0 if unset."`
	OutputMustMatch []Expression `toml:"output_must_match" json:"output_must_match,omitempty" doc:"Regular expressions, each of which must match a line of its output."`
	MinTests        int          `toml:"min_tests" json:"min_tests,omitempty" doc:"The fewest tests that it must execute."`
	JUnit           []Pattern    `toml:"junit" json:"junit,omitempty" doc:"JUnit XML reports that it writes, as patterns from the top of the project."`
	Manual          bool         `toml:"manual" json:"manual,omitempty" doc:"It has no command: a person attests it with cordon check --attest."`
}

// Expression is a regular expression, in Go's syntax, for one line of output.
type Expression string

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Expression) UnmarshalText(b []byte) error {
	const longest = 1000
	if len(b) == 0 || len(b) > longest {
		return fmt.Errorf("a pattern for the output has 1 to %d bytes", longest)
	}
	if s := string(b); strings.Contains(s, "\n") || strings.Contains(strings.ReplaceAll(s, `\\`, ""), `\n`) && !strings.Contains(s, "[^") {
		return fmt.Errorf("%q has a newline, and a pattern is matched against one line at a time", b)
	}
	if _, err := regexp.Compile(string(b)); err != nil {
		return err
	}
	*e = Expression(b)
	return nil
}

// Validate refuses a check that is empty, or that says what cannot be.
func (c Check) Validate() error {
	const mostPatterns, lastOwnStatus = 32, 123
	switch {
	case c.Manual && (c.Run != nil || c.Dir != "" || c.Env != nil || c.Timeout != 0 || c.Exit != 0 || c.OutputMustMatch != nil || c.MinTests != 0 || c.JUnit != nil):
		return errors.New("a manual check has a description and nothing to run")
	case c.Manual && strings.TrimSpace(c.Description) == "":
		return errors.New("a manual check needs a description of what the person is to confirm")
	case c.Manual:
		return nil
	case c.Exit < 0 || c.Exit > lastOwnStatus:
		return fmt.Errorf("exit is from 0 to %d: the higher statuses say that a command did not start, or was ended", lastOwnStatus)
	case c.MinTests < 0:
		return errors.New("min_tests cannot be negative")
	case max(len(c.OutputMustMatch), len(c.JUnit)) > mostPatterns:
		return fmt.Errorf("output_must_match and junit have at most %d patterns each", mostPatterns)
	}
	return checkArgv(c.Run)
}

func (l *Layer) checkChecks() error {
	if len(l.Checks) > maxTables {
		return fault.Usage("%s: there can be at most %d checks", l.Name, maxTables)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Checks)) {
		if err := cmp.Or(CheckName(strings.ReplaceAll(name, ":", "-")), cmp.Or(l.Checks[name], &Check{}).Validate()); err != nil {
			return fault.Usage("%s: checks.%.100s: %w", l.source(&Key{Name: "checks"}, name, 0), name, err)
		}
	}
	return nil
}

// ForCheck returns the policy of a check's box: a throwaway one, with no secret,
// no agent's profile, no variable passed from the host, and nothing that another
// box could have written to. The hosts stay for its setup steps; unless
// check.network is on, the caller drops them before the check starts.
func (p *Policy) ForCheck() *Policy {
	q := *p
	q.Throwaway, q.Plan, q.Harness, q.Yolo, q.YoloByFlag = true, false, NoHarness, false, false
	q.Secrets, q.Exposed, q.SSHAgent, q.Write, q.Published = nil, nil, false, nil, nil
	q.Env = slices.DeleteFunc(slices.Clone(p.Env), func(v Variable) bool { return string(v) == v.Name() })
	if q.Workspace == Direct {
		q.Workspace = Review
	}
	if !On(p.Config.Check.Network) {
		q.HostPorts, q.HostSockets = nil, nil
	}
	return &q
}
