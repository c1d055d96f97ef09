// Package install puts cordon's hook into the settings of a harness that stays
// on the host, takes it out again, and finds what would silence it.
//
// The settings are the user's own files. They are edited by splices, so that
// every other byte stays, and Uninstall gives back the file that Install found.
package install

import (
	"bytes"
	"os"

	"cordon/internal/fault"
)

// Caveat is what everyone who relies on a hook must be told.
const Caveat = "a hook guards against a careless agent, not a hostile one: the harness and its file tools stay on the host"

// Remedy is the answer to the Caveat.
func Remedy(harness string) string {
	remedy := "against a hostile agent, use `cordon run " + harness + "`"
	if harness == "copilot" {
		remedy += ", with --allow and --secret, since cordon has no profile for it"
	}
	return remedy
}

// Scope says whose settings are meant.
type Scope string

// The scopes.
const (
	User    Scope = "user"
	Project Scope = "project"
)

// Site is the machine, the user and the project. Its paths are absolute.
type Site struct {
	Home         string // as HOME spells it
	State        string // cordon's own
	Etc          string // where the administrator's settings are
	MacSupport   string // where some are instead on macOS; empty elsewhere
	Program      string // this cordon
	Dir          string // the working directory
	Project      string // empty if Dir is in none
	MainCheckout string // set if the project is a linked git worktree
	Mode         string // of a hook that names none
	Getenv       func(string) string
}

// Outcome is what became of one harness's hook.
type Outcome string

// The outcomes.
const (
	Added     Outcome = "added"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Removed   Outcome = "removed"
	Absent    Outcome = "absent"
)

// Result is what Install or Uninstall did.
type Result struct {
	Harness string  `json:"harness"`
	Scope   Scope   `json:"scope"`
	Path    string  `json:"path"`
	Outcome Outcome `json:"outcome"`
	// Trust is the file in which the harness's trust in the hook was changed.
	Trust string `json:"trust,omitempty"`
}

// edit is a harness's files, and what they are to hold.
type edit struct {
	Result
	harness           harness
	hooks, config     *file // config is Codex's alone
	found             []entry
	data, trustedData []byte
}

func (s Site) begin(name string, scope Scope) (*edit, error) {
	h, err := lookup(name)
	if err != nil {
		return nil, err
	}
	e := &edit{Result: Result{Harness: h.name, Scope: scope}, harness: h}
	if e.Path, err = s.path(h, scope); err != nil {
		return nil, err
	}
	if e.hooks, err = s.open(e.Path, scope); err != nil {
		return nil, err
	}
	if e.found, err = h.format.find(e.hooks.data); err != nil {
		return nil, e.hooks.refuse(err)
	}
	return e, nil
}

// planTrust works out the change to Codex's configuration, if it needs one.
func (s Site) planTrust(e *edit) (err error) {
	if e.Harness != "codex" {
		return nil
	}
	config, err := s.codexConfig(e.harness)
	if err != nil {
		return err
	}
	if e.trustedData, err = retrust(config.data, e.Path, e.hooks.data, e.data); err != nil {
		return config.refuse(err)
	}
	if !bytes.Equal(e.trustedData, config.data) {
		e.config, e.Trust = config, config.path
	}
	return nil
}

// Install adds the hook, or brings it up to date. An empty mode leaves that to
// the configuration. If a file cannot be understood, none is changed.
func (s Site) Install(name string, scope Scope, mode string) (Result, error) {
	hook := Hook{s.Program, mode}
	if err := hook.check(); err != nil {
		return Result{}, err
	}
	if h, _ := lookup(name); h.name == "codex" && scope == Project && s.MainCheckout != "" {
		return Result{}, fault.New("Codex takes the hooks of a linked worktree from its main checkout").
			Hint("run this in %s, or leave out --project", s.MainCheckout)
	}
	e, err := s.begin(name, scope)
	if err != nil {
		return Result{}, err
	}
	r := s.receipt(e.hooks)
	if e.Outcome = Updated; len(e.found) == 0 {
		r, e.Outcome = newReceipt(e.hooks), Added
	}
	if e.data, err = e.harness.format.add(e.hooks.data, hook, &r.Made); err != nil {
		return Result{}, e.hooks.refuse(err)
	}
	if err := s.planTrust(e); err != nil {
		return Result{}, err
	}
	if bytes.Equal(e.data, e.hooks.data) && e.config == nil {
		e.Outcome = Unchanged
		return e.Result, nil
	}
	return e.Result, s.write(e, r)
}

func (s Site) write(e *edit, r receipt) error {
	if err := s.keep(e.hooks, r); err != nil {
		return err
	}
	if e.config != nil && e.config.info == nil {
		if err := s.keep(e.config, newReceipt(e.config)); err != nil {
			return err
		}
	}
	if err := e.hooks.write(e.data); err != nil || e.config == nil {
		return err
	}
	if err := e.config.write(e.trustedData); err != nil {
		return fault.New("the hook is in %s, but Codex will skip it: %w", e.Path, err).Hint("start Codex, and trust the hook under /hooks")
	}
	return nil
}

// Uninstall takes out what Install put in, and nothing else.
func (s Site) Uninstall(name string, scope Scope) (Result, error) {
	s.MainCheckout = "" // its files are another project's
	e, err := s.begin(name, scope)
	if err != nil {
		return Result{}, err
	}
	if e.Outcome = Removed; len(e.found) == 0 {
		e.Outcome = Absent
		return e.Result, nil
	}
	r := s.receipt(e.hooks)
	if e.data, err = e.harness.format.remove(e.hooks.data, r.Made); err != nil {
		return Result{}, e.hooks.refuse(err)
	}
	if err := s.planTrust(e); err != nil {
		return Result{}, err
	}
	if err := s.restore(e.hooks, e.data, r); err != nil {
		return Result{}, err
	}
	_ = os.Remove(s.receiptPath(e.hooks))
	if e.config == nil {
		return e.Result, nil
	}
	return e.Result, s.restore(e.config, e.trustedData, s.receipt(e.config))
}
