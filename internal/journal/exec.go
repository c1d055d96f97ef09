package journal

import "slices"

// Exec says that a process in the box started a program, or was refused one.
// A run's own command has such a record only if a rule had to be applied.
type Exec struct {
	// Path is the program as the caller named it, and File what that led to,
	// if it has another name.
	Path string   `json:"path,omitempty"`
	File string   `json:"file,omitempty"`
	Argv []string `json:"argv,omitempty"`
	// Cut says that Argv is only the start of the command line.
	Cut bool `json:"cut,omitempty"`
	// Unread says that the call could not be read from its process, of which
	// Caller is the name.
	Unread bool   `json:"unread,omitempty"`
	Caller string `json:"caller,omitempty"`
	// Rule and Source name the rule that asked or denied.
	Rule   string `json:"rule,omitempty"`
	Source string `json:"source,omitempty"`
	// Refused, if not empty, is why the program did not start.
	Refused string `json:"refused,omitempty"`
	// Omitted, if not zero, makes this a count of programs that came too fast
	// to be recorded one by one.
	Omitted int `json:"omitted,omitempty"`
}

// Type implements Event.
func (Exec) Type() string { return "exec" }

// MaxRefusedCommands bounds the distinct refusals that are listed for one run.
const MaxRefusedCommands = 1000

// RefusedCommand is a refusal, and how many like it a run has had.
type RefusedCommand struct {
	Exec
	Count int `json:"count"`
}

func (run *Run) addRefused(e Exec) {
	i := slices.IndexFunc(run.RefusedCommands, func(c RefusedCommand) bool {
		return c.Path == e.Path && c.Refused == e.Refused && slices.Equal(c.Argv, e.Argv)
	})
	if i >= 0 {
		run.RefusedCommands[i].Count++
	} else if len(run.RefusedCommands) < MaxRefusedCommands {
		run.RefusedCommands = append(run.RefusedCommands, RefusedCommand{e, 1})
	}
}
