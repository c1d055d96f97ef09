package hook

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// HostCommand is the hidden command that runs a passthrough call.
const HostCommand = "passthrough"

// maxLine is what Linux allows one argument, less room for a harness's additions.
const maxLine = 124 << 10

// Wrapper makes the lines that a harness runs in place of its own.
type Wrapper struct {
	Harness Harness
	Cordon  string // an absolute path
	Project string
	Shell   string
}

// Contain returns a line that runs line in the project's box. The host's shell
// sees that as one quoted word.
func (w Wrapper) Contain(line string) (string, error) {
	if strings.Contains(line, "\x00") {
		return "", fault.Usage("it holds a NUL byte, which no shell can be given")
	}
	wrapped := w.contain(line)
	if len(wrapped) > maxLine {
		return "", fault.Usage("it is longer than %s once quoted", text.Size(maxLine)).Hint("write it to a file, and run that")
	}
	return wrapped, nil
}

// The host's shell follows a cd: contain names the last directory on descriptor 3.
const (
	followBefore = "{ cordon_dir=$("
	followAfter  = ` 3>&1 >&4 4>&-); cordon_status=$?; } 4>&1; [ -z "$cordon_dir" ] || cd "$cordon_dir"; (exit $cordon_status)`
)

func (w Wrapper) contain(line string) string {
	script := " -- " + w.Shell + " -c "
	if strings.HasPrefix(line, "-") || strings.HasPrefix(line, "+") {
		line = " " + line // or it would be an option of the shell's
	}
	if w.Harness.keepsDir && mayChangeDir(line) {
		return followBefore + w.call("contain") + " --cwd-to 3" + script + quote(line) + followAfter
	}
	return w.call("contain") + script + quote(line)
}

// OnHost returns a line that has cordon judge and log a call, and then run it
// on the host.
func (w Wrapper) OnHost(argv []string) string {
	line := w.call(HostCommand) + " --"
	for _, arg := range argv {
		line += " " + word(arg)
	}
	return line
}

func (w Wrapper) call(command string) string {
	return word(w.Cordon) + " " + command + " --project " + word(w.Project) + " --from " + w.Harness.Name
}

// mayChangeDir spares most lines the longer form, which no rule in a harness's
// settings could match.
func mayChangeDir(line string) bool {
	for name := range strings.FieldsFuncSeq(line, func(c rune) bool { return !unicode.IsLetter(c) && c != '.' }) {
		switch name {
		case "cd", "chdir", "pushd", "popd", "eval", "source":
			return true
		}
	}
	for command := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune("\n;&|{", c) }) {
		if strings.HasPrefix(strings.TrimSpace(command), ". ") {
			return true
		}
	}
	return false
}

// Unwrap returns the command from which this very wrapper, for any harness, made
// line, or else line. A harness that chains hooks brings such lines back. What
// comes out is judged and wrapped like any other command, so to imitate the
// form gains nothing.
func (w Wrapper) Unwrap(line string) string {
	rest := strings.TrimPrefix(line, followBefore)
	if !strings.HasPrefix(rest, word(w.Cordon)+" ") || len(line) > maxLine {
		return line
	}
	for _, w.Harness = range harnesses() {
		if call, ok := strings.CutPrefix(line, w.call(HostCommand)+" -- "); ok {
			return call
		}
		if script, ok := strings.CutPrefix(rest, w.call("contain")); ok {
			_, script, _ = strings.Cut(script, " -- ")
			shell, script, _ := strings.Cut(script, " -c ")
			inner, maker := unquote(strings.TrimSuffix(script, followAfter)), w
			for _, maker.Shell = range []string{"bash", "zsh", "sh"} {
				if inner != "" && maker.Shell == shell && maker.contain(inner) == line {
					return inner
				}
			}
		}
	}
	return line
}

// word is quote, but leaves alone what no shell would touch.
func word(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return quote(s)
}

const printfBefore, printfAfter = `"$(printf '\`, `')"`

// quote spells s as one word for sh, bash and zsh. A backslash stays outside the
// quotes, where fish too reads it as they do. JSON cannot carry a byte that is
// not UTF-8, and dash has no $'...', so printf makes those.
func quote(s string) string {
	if s == "" {
		return "''"
	}
	var b strings.Builder
	open := false
	for len(s) > 0 {
		c, size := utf8.DecodeRuneInString(s)
		invalid := c == utf8.RuneError && size == 1
		if inside := !invalid && c != '\'' && c != '\\'; inside != open {
			b.WriteByte('\'')
			open = inside
		}
		switch {
		case invalid:
			fmt.Fprintf(&b, "%s%03o%s", printfBefore, s[0], printfAfter)
		case open:
			b.WriteString(s[:size])
		default:
			b.WriteString(`\` + s[:1])
		}
		s = s[size:]
	}
	if open {
		b.WriteByte('\'')
	}
	return b.String()
}

// unquote reverses quote. Of any other text it may make nonsense.
func unquote(s string) string {
	var b strings.Builder
	for len(s) > 1 {
		var part string
		switch rest, isByte := strings.CutPrefix(s, printfBefore); {
		case isByte:
			part, s, _ = strings.Cut(rest, printfAfter)
			c, _ := strconv.ParseUint(part, 8, 8)
			b.WriteByte(byte(c))
		case s[0] == '\'':
			part, s, _ = strings.Cut(s[1:], "'")
			b.WriteString(part)
		default:
			b.WriteByte(s[1])
			s = s[2:]
		}
	}
	return b.String()
}
