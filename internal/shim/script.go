package shim

import (
	"bytes"
	"encoding/json"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/view"
)

const (
	version = 1
	// heading begins every shim. The rest of its line is a Shim in JSON.
	heading = "#!/bin/sh\n# cordon shim "
	// maxHeading is more than a few paths can fill.
	maxHeading = 64 << 10
)

// Shim is one script, as its heading describes it.
type Shim struct {
	Version int    `json:"version"`
	Program string `json:"program"`
	Target
	Path    string `json:"-"`
	IsShell bool   `json:"-"`
}

// Target is the cordon that a shim calls.
type Target struct {
	Cordon string `json:"cordon"`
	Box    string `json:"box,omitempty"`
	// State and Config are XDG_STATE_HOME and XDG_CONFIG_HOME, if they were set.
	// A harness may not pass them on, and cordon would then obey another policy.
	State  string `json:"state,omitempty"`
	Config string `json:"config,omitempty"`
}

// script uses nothing but the shell's built-ins, since any program may be a shim.
func (s Shim) script() []byte {
	described, _ := json.Marshal(s) // it has only strings and a number
	var b strings.Builder
	line := func(parts ...string) { b.WriteString(strings.Join(parts, "") + "\n") }
	refuse := func(why string) string {
		return "{ printf '%s\\n' " + quote("cordon: "+s.Program+" was not run: "+why) + " >&2; exit 125; }"
	}
	command := " -- " + quote(s.Program) + ` "$@"`
	line(heading, string(described))
	line("[ ! -d ", view.BinDir, " ] || exec ", view.BinDir, "/cordon contain", command)
	line(`[ -z "${`, ownVariable, `-}" ] || `, refuse("cordon itself has started its shim; remove the link to "+s.Path+", or name the real program"))
	line("cordon=", quote(s.Cordon))
	line(`[ -f "$cordon" ] && [ -x "$cordon" ] || `, refuse("its shim needs "+s.Cordon+", which is gone; run `cordon shim install` again, or remove "+s.Path))
	for _, v := range [][2]string{{"XDG_STATE_HOME", s.State}, {"XDG_CONFIG_HOME", s.Config}} {
		if v[1] != "" {
			line("export ", v[0], "=", quote(v[1]))
		}
	}
	box := ""
	if s.Box != "" {
		box = " --box " + quote(s.Box)
	}
	line(`exec "$cordon" contain --from shim --shim `, quote(s.Path), ` --project "${CORDON_PROJECT-}"`, box, command)
	return []byte(b.String())
}

// quote is for any POSIX shell, where text.Shell is for a person's.
func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// parse reports false for what is no shim.
func parse(data []byte) (s Shim, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte(heading))
	described, _, _ := bytes.Cut(rest, []byte("\n"))
	ok = ok && json.Unmarshal(described, &s) == nil && s.Version >= 1
	return s, ok
}

func read(path string) (Shim, bool) {
	data, err := fsx.ReadStart(path, fsx.Follow, maxHeading)
	if err != nil {
		return Shim{}, false
	}
	s, ok := parse(data)
	s.Path = path
	return s, ok
}
