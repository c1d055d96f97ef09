package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Step is a [[setup]] table.
type Step struct {
	Name    string       `toml:"name" doc:"What messages and the log call it."`
	Run     []string     `toml:"run" doc:"The program and its arguments. No shell reads them."`
	Inputs  []Pattern    `toml:"inputs" doc:"Files of the project, as patterns. It runs again when they change."`
	Dir     Subdir       `toml:"dir" doc:"Its working directory, from the top of the project."`
	Env     []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	Timeout Duration     `toml:"timeout" doc:"End it after this long. It cannot exceed limits.timeout."`
}

// Prep is a [[prep]] table.
type Prep struct {
	Run     []string     `toml:"run" doc:"The program and its arguments. It runs on the host, uncontained."`
	Inputs  []Pattern    `toml:"inputs" doc:"Files of the project that it runs or obeys, as patterns. A change to them needs trust again."`
	Env     []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	Timeout Duration     `toml:"timeout" doc:"End it after this long. It cannot exceed limits.timeout."`
}

// Task is a [tasks.NAME] table. Nothing in it can give a run more than it has.
type Task struct {
	Description string       `toml:"description" doc:"A line for the list of tasks."`
	Run         []string     `toml:"run" doc:"The program and its arguments. No shell reads them."`
	Dir         Subdir       `toml:"dir" doc:"Its working directory, from the top of the project."`
	Env         []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	Timeout     Duration     `toml:"timeout" doc:"End it after this long. It cannot exceed limits.timeout."`
}

// Service is a [services.NAME] table.
type Service struct {
	Run   []string     `toml:"run" doc:"The program and its arguments. It must stay in the foreground."`
	Dir   Subdir       `toml:"dir" doc:"Its working directory, from the top of the project."`
	Env   []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	After []string     `toml:"after" doc:"Services that must be ready before it starts."`
	Ready Readiness    `toml:"ready" doc:"How to tell that it is ready. Without this, it is ready once it has started."`
}

// Readiness is the check of a Service.
type Readiness struct {
	Port    Port     `toml:"port" doc:"A port of the box's loopback that must accept a connection."`
	HTTP    string   `toml:"http" doc:"A path, such as /health, that must answer on that port with a status below 400."`
	Run     []string `toml:"run" doc:"A command that must succeed in the box."`
	Timeout Duration `toml:"timeout" doc:"How long to keep trying; 60s if unset."`
}

// Volume is a [volumes.NAME] table.
type Volume struct {
	Path Path `toml:"path" doc:"Where the box sees it: absolute, from ~/, or from the top of the project."`
}

// Assignment is NAME=VALUE. Unlike a Variable, it never passes the host's value.
type Assignment string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Assignment) UnmarshalText(b []byte) error {
	if err := new(Variable).UnmarshalText(b); err != nil || !strings.Contains(string(b), "=") {
		return fmt.Errorf("%q is not NAME=VALUE; only run.env and --env pass a variable of the host's", Variable(b).Name())
	}
	*a = Assignment(b)
	return nil
}

// Variables returns assignments as --env takes them.
func Variables(list []Assignment) []Variable { return as[Variable](Spell(list)) }

// Subdir is a directory of the project, from its top. Empty is the top itself.
type Subdir string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Subdir) UnmarshalText(b []byte) error {
	if !filepath.IsLocal(string(b)) || b[0] == '~' || strings.Contains(string(b), "\x00") {
		return fmt.Errorf("%q is not a directory of the project: write it from the top, as web/app", b)
	}
	*d = Subdir(filepath.Clean(string(b)))
	return nil
}

// Shortest returns the shortest of the limits that are set, or zero.
func Shortest(limits ...Duration) (least Duration) {
	for _, limit := range limits {
		if limit != 0 && (least == 0 || limit < least) {
			least = limit
		}
	}
	return least
}

func checkArgv(argv []string) error {
	switch {
	case len(argv) == 0 || argv[0] == "":
		return errors.New(`it needs a command, as in run = ["make", "test"]`)
	case strings.Contains(strings.Join(argv, ""), "\x00"):
		return errors.New("its command holds a NUL")
	}
	return nil
}
