package policy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/text"
)

// The types here check themselves as they are read, from a flag or from TOML,
// so that an error can name the flag or the line.

// Workspace says what becomes of writes to the project.
type Workspace string

// The workspaces.
const (
	Review   Workspace = "review"
	Direct   Workspace = "direct"
	ReadOnly Workspace = "readonly"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Workspace) UnmarshalText(b []byte) error {
	switch value := Workspace(strings.ToLower(string(b))); value {
	case Review, Direct, ReadOnly:
		*w = value
		return nil
	}
	return fmt.Errorf("%q is not a workspace: use review, direct or readonly", b)
}

func (w Workspace) strictness() int { return slices.Index([]Workspace{Direct, Review, ReadOnly}, w) }

// Size is a positive number of bytes.
type Size int64

// UnmarshalText reads sizes such as 512M, 1.5G and 2GiB, in powers of 1024.
func (s *Size) UnmarshalText(b []byte) error {
	number := strings.ToUpper(strings.TrimSpace(string(b)))
	number, scale := strings.TrimSuffix(number, "B"), 1.0
	for i, unit := range []string{"K", "M", "G", "T"} {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), unit); ok {
			number, scale = strings.TrimSpace(rest), math.Pow(1024, float64(i+1))
			break
		}
	}
	value, ok := text.ParseDecimal(number)
	if value *= scale; !ok || value < 1 || value > 1<<60 {
		return fmt.Errorf("%q is not a size: write it as 512M or 2G", b)
	}
	*s = Size(value)
	return nil
}

// String spells the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	unit := ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, unit = s/1024, next
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// Duration is a positive length of time.
type Duration time.Duration

// UnmarshalText reads durations such as 90s, 1h30m and 7d. A bare number is
// seconds, as it is for timeout(1).
func (d *Duration) UnmarshalText(b []byte) error {
	spelled := strings.ToLower(strings.TrimSpace(string(b)))
	if _, ok := text.ParseDecimal(spelled); ok {
		spelled += "s"
	}
	value, err := text.ParseDuration(spelled)
	if err == nil && value >= 0 && value < time.Millisecond {
		return fmt.Errorf("%q is not a length of time that cordon takes: the shortest is 1ms", b)
	}
	if err != nil || value < 0 || value > 100*365*24*time.Hour {
		return fmt.Errorf("%q is not a length of time: write it as 90s, 2h or 7d", b)
	}
	*d = Duration(value)
	return nil
}

func (d Duration) String() string { return time.Duration(d).String() }

// CPUs is a share of processor time, where 1 is one core.
type CPUs float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *CPUs) UnmarshalText(b []byte) error {
	value, ok := text.ParseDecimal(string(b))
	if !ok || value < 0.01 || value > 100_000 {
		return fmt.Errorf("%q is not a number of CPUs: write it as 2 or 1.5, and no less than 0.01", b)
	}
	*c = CPUs(value)
	return nil
}

// Pids is a number of processes and threads.
type Pids int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pids) UnmarshalText(b []byte) error {
	const most = 4_000_000 // about what Linux allows
	value, err := strconv.Atoi(strings.ReplaceAll(string(b), "_", ""))
	if err != nil || value < 1 || value > most {
		return fmt.Errorf("%q is not a number of processes: write it as 512, from 1 to %d", b, most)
	}
	*p = Pids(value)
	return nil
}

// Variable is NAME, to pass the host's value, or NAME=VALUE.
type Variable string

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Variable) UnmarshalText(b []byte) error {
	name := Variable(b).Name()
	if name == "" || strings.ContainsAny(name, " \t\r\n") || strings.Contains(string(b), "\x00") {
		return fmt.Errorf("%q is not the name of a variable: write NAME or NAME=VALUE", name)
	}
	*v = Variable(b)
	return nil
}

// Name returns the part before any "=".
func (v Variable) Name() string {
	name, _, _ := strings.Cut(string(v), "=")
	return name
}

// Path is a path as the user wrote it.
type Path string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(b []byte) error {
	if len(b) == 0 || strings.Contains(string(b), "\x00") {
		return errors.New("a path cannot be empty or hold a NUL")
	}
	*p = Path(b)
	return nil
}

// BoxName is safe as a file name, as a host name's label and in a shell.
type BoxName string

// DefaultBox is the box that every project has.
const DefaultBox BoxName = "default"

// Flag is what a suggested command needs in order to act on the box.
func (n BoxName) Flag() string {
	if n == DefaultBox {
		return ""
	}
	return " -b " + string(n)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *BoxName) UnmarshalText(b []byte) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	name := string(b)
	if name == "" || len(name) > 63 || !strings.Contains(alphanumeric, name[:1]) ||
		strings.Trim(name, alphanumeric+"-_.") != "" ||
		// git must take it as the last part of a ref, too
		strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock") {
		return fmt.Errorf("%q is not a box's name: use up to 63 letters, digits, '-', '_' and '.', starting with a letter or digit", b)
	}
	*n = BoxName(name)
	return nil
}
