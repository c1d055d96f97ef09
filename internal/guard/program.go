package guard

import (
	"slices"
	"strings"
)

// A Program is what an exec call names.
type Program struct {
	Path string // as it was given
	File string // with its links followed, if that is known
	// Interpreter is the #! line of a script.
	Interpreter []string
}

// Commands returns the command lines that starting p with argv amounts to. The
// first goes by the program's path, since argv[0] is whatever the caller likes.
// The others go by the file behind a link, by argv[0], which some programs
// obey, and by a script's interpreter.
func (p Program) Commands(argv []string) [][]string {
	names, args := []string{p.Path, p.File}, argv
	if len(argv) > 0 {
		names, args = append(names, argv[0]), argv[1:]
	}
	var commands [][]string
	for _, name := range names {
		if name = base(name); name != "" && !slices.ContainsFunc(commands, func(c []string) bool { return c[0] == name }) {
			commands = append(commands, join(name, args))
		}
	}
	if len(p.Interpreter) > 0 {
		commands = append(commands, slices.Concat(p.Interpreter, []string{p.Path}, args))
	}
	return commands
}

// HeadSize is how much of a script the kernel reads to find its interpreter.
const HeadSize = 256

// Interpreter reads a #! line as the kernel does: a path, and at most one
// argument. It returns nil if head does not start with one.
func Interpreter(head []byte) []string {
	if len(head) < 2 || head[0] != '#' || head[1] != '!' {
		return nil
	}
	const blank = " \t"
	line := string(head[2:])
	if end := strings.IndexAny(line, "\n\x00"); end >= 0 {
		line = line[:end]
	}
	line = strings.Trim(line, blank)
	if gap := strings.IndexAny(line, blank); gap >= 0 {
		return []string{line[:gap], strings.TrimLeft(line[gap:], blank)}
	}
	if line == "" {
		return nil
	}
	return []string{line}
}
