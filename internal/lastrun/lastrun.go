// Package lastrun keeps the command line that `cordon run --last` repeats.
//
// The file is a list of fields, each ended by a NUL, which no argument can hold.
// The first is "cordon-last 1". Each other starts with a letter: d for the
// working directory, f for a word of the flags, w for a variable whose value
// was left out, and a for a word of the command.
package lastrun

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fsx"
)

const header = "cordon-last 1\x00"

// Run is one command line. It holds no value that may be a key.
type Run struct {
	Dir   string
	Flags []string
	// Withheld names the variables that --env gave a value.
	Withheld []string
	// Argv is empty if the command held a secret.
	Argv []string
}

// Of takes the values of variables out of the flags of a run.
func Of(dir string, flags, argv []string) Run {
	r := Run{Dir: dir, Argv: argv}
	for i := 0; i < len(flags); i++ {
		variable, isEnv := strings.CutPrefix(flags[i], "--env=")
		if flags[i] == "--env" && i+1 < len(flags) {
			i++
			variable, isEnv = flags[i], true
		}
		switch name, _, hasValue := strings.Cut(variable, "="); {
		case isEnv && hasValue:
			r.Withheld = append(r.Withheld, name)
		case isEnv:
			r.Flags = append(r.Flags, "--env="+name)
		case flags[i] != "--":
			r.Flags = append(r.Flags, flags[i])
		}
	}
	return r
}

func (r Run) encode() []byte {
	data := []byte(header)
	for i, words := range [][]string{{r.Dir}, r.Flags, r.Withheld, r.Argv} {
		for _, word := range words {
			data = append(append(append(data, "dfwa"[i]), word...), 0)
		}
	}
	return data
}

// Save replaces the file. If that says the same already, only its time changes, by
// which gc goes.
func (r Run) Save(path string) error {
	data := r.encode()
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return os.Chtimes(path, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return fsx.ReplaceUnsynced(path, data, 0o600)
}

// Load reads what Save wrote.
func Load(path string) (Run, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Run{}, err
	}
	return decode(data)
}

func decode(data []byte) (r Run, err error) {
	unreadable := errors.New("it is damaged, or a newer cordon wrote it")
	fields, known := strings.CutPrefix(string(data), header)
	fields, whole := strings.CutSuffix(fields, "\x00")
	if !known || !whole {
		return Run{}, unreadable
	}
	for field := range strings.SplitSeq(fields, "\x00") {
		at := min(len(field), 1)
		switch word := field[at:]; field[:at] {
		case "d":
			r.Dir = word
		case "f":
			r.Flags = append(r.Flags, word)
		case "w":
			r.Withheld = append(r.Withheld, word)
		case "a":
			r.Argv = append(r.Argv, word)
		default:
			return Run{}, unreadable
		}
	}
	return r, nil
}
