package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

type tool struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Input       schema      `json:"inputSchema"`
	Annotations annotations `json:"annotations"`

	do func(context.Context, arguments) (answer, error)
}

type schema struct {
	Type       string     `json:"type"`
	Properties properties `json:"properties"`
	Required   []string   `json:"required,omitempty"`
	Additional bool       `json:"additionalProperties"`
}

type properties map[string]property

type property struct {
	Type        string    `json:"type"`
	Description string    `json:"description,omitempty"`
	Items       *property `json:"items,omitempty"`
}

type annotations struct {
	ReadOnly bool `json:"readOnlyHint"`
}

// arguments are those of every tool. Its schema says which of them a tool takes.
type arguments struct {
	Command    string   `json:"command"`
	Background bool     `json:"background"`
	Timeout    *float64 `json:"timeout_seconds"`
	Directory  string   `json:"directory"`
	Job        int      `json:"job"`
	Offset     int64    `json:"offset"`
	Wait       float64  `json:"wait_seconds"`
	Paths      []string `json:"paths"`
	Stat       bool     `json:"stat"`
}

// answer is a tool's result.
type answer struct {
	text   string
	failed bool
}

func object(p properties, required ...string) schema {
	return schema{Type: "object", Properties: p, Required: required}
}

func (s *Server) tools() []tool {
	job := property{Type: "integer", Description: "The number that run gave."}
	return []tool{{
		Name: "run", do: s.run,
		Description: "Run a shell command in the project's sandbox. Each call has a new shell and no stdin. " +
			"The first line of the result says how it ended; stdout and stderr follow together. Of long output you get the start and the end.",
		Input: object(properties{
			"command":         {Type: "string", Description: "The command, for bash -c."},
			"background":      {Type: "boolean", Description: "Return once it has started. Read it with output, and end it with stop."},
			"timeout_seconds": {Type: "number", Description: "End it after this long. The default is 120, and none in the background. The user's own limit holds as well."},
			"directory":       {Type: "string", Description: "Where in the project it starts. The default is the project's root."},
		}, "command"),
	}, {
		Name: "output", do: s.output, Annotations: annotations{ReadOnly: true},
		Description: "Read a job's output from an offset, and see whether it still runs. The result gives the next offset. A line shows once it is complete.",
		Input: object(properties{
			"job":          job,
			"offset":       {Type: "integer", Description: "The byte to start at. The default is 0."},
			"wait_seconds": {Type: "number", Description: "Wait up to this long, at most 600, for output at the offset or for the job's end."},
		}, "job"),
	}, {
		Name: "stop", do: s.stop,
		Description: "Kill a job, with every process that it started.",
		Input:       object(properties{"job": job}, "job"),
	}, {
		Name: "status", do: s.status, Annotations: annotations{ReadOnly: true},
		Description: "Show the jobs that are running, the sandbox's state, and the files that have changed.",
		Input:       object(properties{}),
	}, {
		Name: "diff", do: s.diff, Annotations: annotations{ReadOnly: true},
		Description: "Show the changes to the project's files as a patch.",
		Input: object(properties{
			"paths": {Type: "array", Items: &property{Type: "string"}, Description: "Only these files or directories, from the project's root."},
			"stat":  {Type: "boolean", Description: "Only count each file's changed lines."},
		}),
	}}
}

// call reports bad arguments in the result, where the model will see them.
func (t tool) call(ctx context.Context, raw json.RawMessage) answer {
	var a answer
	args, err := t.parse(raw)
	if err == nil {
		a, err = t.do(ctx, args)
	}
	if err != nil {
		return answer{explain(err), true}
	}
	return a
}

func (t tool) parse(raw json.RawMessage) (args arguments, err error) {
	var given map[string]json.RawMessage
	if raw == nil {
		raw = json.RawMessage("{}")
	}
	if json.Unmarshal(raw, &given) != nil {
		return args, errors.New("the arguments must be an object")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, known := t.Input.Properties[name]; !known {
			takes := slices.Sorted(maps.Keys(t.Input.Properties))
			return args, fault.Usage("%s has no argument %.64q", t.Name, name).Hint("it takes: [%s]", strings.Join(takes, ", "))
		}
	}
	for _, name := range t.Input.Required {
		if given[name] == nil || bytes.Equal(given[name], []byte("null")) {
			return args, fmt.Errorf("%s needs the argument %q", t.Name, name)
		}
	}
	err = json.Unmarshal(raw, &args)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name, _, _ := strings.Cut(wrong.Field, ".")
		kind := t.Input.Properties[name].Type
		if kind == "array" {
			kind += " of strings"
		}
		err = fmt.Errorf("the argument %q must be of type %s", name, kind)
	}
	return args, err
}

// explain gives the cause, and beneath it the next step.
func explain(err error) string {
	const most = 4 << 10 // it may quote an argument
	lines := "cordon: " + err.Error() + "\n"
	if hint := fault.HintOf(err); hint != "" {
		lines += hint + "\n"
	}
	if len(lines) > most {
		lines = lines[:most] + "...\n"
	}
	return text.EscapeLines(lines)
}
