package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// Request is a harness's notice of a tool call.
type Request struct {
	Session string
	Dir     string
	Tool    string
	// Line is the command. It is empty if the tool runs none.
	Line string

	input object
}

// object stands in for a struct, whose members encoding/json would match in any
// letter case: the harness would then run another member than the one we read.
type object map[string]json.RawMessage

// Parse reads a request.
func (h Harness) Parse(data []byte) (*Request, error) {
	r, err := h.parse(text.UTF8(data))
	if err != nil {
		return nil, fault.Usage("cannot read the request of %s: %w", h.Name, err).
			Hint("a harness calls this with one JSON object on stdin; `cordon install %s` sets that up", h.Name)
	}
	return r, nil
}

func (h Harness) parse(data []byte) (*Request, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	}
	var top object
	if err := json.Unmarshal(data, &top); err != nil {
		if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = errors.New("it is not an object")
		}
		return nil, err
	}
	r, event := new(Request), h.event
	err := errors.Join(top.read("hook_event_name", &event), top.read("session_id", &r.Session), top.read("cwd", &r.Dir), top.read("tool_name", &r.Tool))
	switch {
	case err != nil:
		return nil, err
	case event != h.event:
		return nil, errors.New("its event is not " + h.event)
	case r.Tool == "":
		return nil, errors.New("it names no tool")
	case !runsCommands(r.Tool):
		return r, nil
	case json.Unmarshal(top["tool_input"], &r.input) != nil || r.input == nil:
		return nil, errors.New("tool_input is not an object")
	case r.Tool == "Monitor" && r.input["command"] == nil: // it can also watch a socket
		return r, nil
	}
	if err = r.input.read("command", &r.Line); err == nil && r.Line == "" {
		err = errors.New("it has no command")
	}
	return r, err
}

func runsCommands(tool string) bool {
	switch strings.ToLower(tool) {
	case "bash", "monitor", "powershell", "run_shell_command", "shell", "shell_command", "local_shell", "exec_command":
		return true
	}
	return false
}

// read sets *into to a member that is a string, if it is there. Bytes that are
// not UTF-8 stay as they are, where encoding/json would replace them.
func (o object) read(name string, into *string) error {
	raw := o[name]
	if raw == nil || string(raw) == "null" {
		return nil
	}
	if raw[0] != '"' {
		return errors.New(name + " is not a string")
	}
	var value strings.Builder
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		valid := 0
		for valid < len(rest) {
			c, size := utf8.DecodeRune(rest[valid:])
			if c == utf8.RuneError && size == 1 {
				break
			}
			valid += size
		}
		var part string
		if err := json.Unmarshal([]byte(`"`+string(rest[:valid])+`"`), &part); err != nil {
			return err
		}
		next := min(valid+1, len(rest))
		value.WriteString(part)
		value.Write(rest[valid:next])
		rest = rest[next:]
	}
	*into = value.String()
	return nil
}
