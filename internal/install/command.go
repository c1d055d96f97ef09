package install

import (
	"path/filepath"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/internal/view"
)

// Hook is the call of `cordon hook` that a harness makes.
type Hook struct {
	Program string `json:"program"`
	Mode    string `json:"mode,omitempty"` // if empty, the configuration decides
}

// entry is a hook as it was found in a file.
type entry struct {
	Hook
	// altered is set if it differs from what Install would write for that Hook.
	altered bool
}

// boxProgram exists only in a box. There the settings of the user or of the
// project still name the host's cordon, and a command needs no second box.
const boxProgram = view.BinDir + "/cordon"

// The line is read by the user's shell, so it keeps to what sh and fish share.
// A harness blocks only on status 2, and some only if they could write all
// their input and were given a reason.
const (
	beforeCall = "test -x " + boxProgram + " || "
	afterCall  = ` || /bin/sh -c 'cat >/dev/null; echo "cordon did not let the command run. The user can see why with: cordon doctor" >&2; exit 2'`
)

func (h Hook) argv(harness string) []string {
	argv := []string{h.Program, "hook", harness}
	if h.Mode != "" {
		argv = append(argv, "--mode", h.Mode)
	}
	return argv
}

func (h Hook) line(harness string) string {
	return beforeCall + text.Shell(h.argv(harness)...) + afterCall
}

// parseLine recognises what line wrote.
func parseLine(line, harness string) (h Hook, ok bool) {
	call, guarded := strings.CutPrefix(line, beforeCall)
	end := strings.LastIndex(call, " hook "+harness)
	if !guarded || end <= 0 {
		return h, false
	}
	h.Program = call[:end]
	if quoted, ok := strings.CutPrefix(h.Program, "'"); ok {
		h.Program = strings.ReplaceAll(strings.TrimSuffix(quoted, "'"), `'\''`, "'")
	}
	if words := strings.Fields(call[end:]); len(words) > 3 && words[2] == "--mode" {
		h.Mode = words[3]
	}
	return h, true
}

// check refuses a path that would not arrive as it is: Gemini CLI expands
// variables in its settings, and shells differ over the rest.
func (h Hook) check() error {
	if !filepath.IsAbs(h.Program) || strings.ContainsAny(h.Program, `$\`) || text.Escape(h.Program) != h.Program {
		return fault.Usage("a harness's settings cannot name %s", h.Program).
			Hint("move cordon to a path with no dollar sign, backslash or control character")
	}
	return nil
}
