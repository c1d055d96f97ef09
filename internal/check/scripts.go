package check

import (
	"path"
	"slices"
	"strings"
)

// EditsScript begins the warning for a change to one of a contract's Scripts.
const EditsScript = "the change edits what this check runs"

// Scripts returns the paths, from the top of the project, of the files that may say
// what the command does. Whoever writes one of them can have it print any counts.
// It looks through launchers and the line of `sh -c`, but reads no file.
func (c Contract) Scripts() []string { return scriptsOf(string(c.Dir), c.Run) }

// scriptsOf is Scripts for a command that starts in dir.
func scriptsOf(dir string, argv []string) (paths []string) {
	add := func(dir string, files ...string) {
		for _, file := range files {
			if file = from(dir, file); !path.IsAbs(file) {
				paths = append(paths, file)
			}
		}
	}
	for len(argv) > 0 {
		if strings.Contains(argv[0], "/") {
			add(dir, argv[0])
		}
		name, args := strings.TrimRight(path.Base(argv[0]), "0123456789."), argv[1:]
		switch argv = nil; name {
		case "env", "timeout", "nice", "time", "nohup", "exec", "command", "xvfb-run", "npx", "cross-env", "uv", "poetry", "pipenv", "bundle":
			var options []string
			options, argv = cutOptions(args, "-u -C -s -k -n -p --with --group --extra --python", isLauncherWord)
			dir = from(dir, valueOf(options, "-C", "--chdir"))
		case "npm", "pnpm", "yarn", "bun":
			add(from(dir, valueOf(args, "-C", "--prefix", "--dir", "--cwd")), "package.json", ".npmrc")
		case "make", "gmake":
			dir = from(dir, valueOf(args, "-C", "--directory"))
			if add(dir, "Makefile", "makefile", "GNUmakefile"); valueOf(args, "-f", "--file") != "" {
				add(dir, valueOf(args, "-f", "--file"))
			}
		case "just":
			add(dir, "justfile", "Justfile", ".justfile")
		case "rake":
			add(dir, "Rakefile")
		case "cargo":
			add(dir, ".cargo/config.toml", ".cargo/config")
		case "sh", "bash", "dash", "zsh":
			options, rest := cutOptions(args, "", func(word string) bool { return word == "pipefail" || word == "errexit" || word == "nounset" })
			if len(rest) > 0 && slices.ContainsFunc(options, func(o string) bool { return !strings.HasPrefix(o, "--") && strings.Contains(o, "c") }) {
				return append(paths, scriptsOfLine(dir, rest[0])...)
			}
			add(dir, rest[:min(len(rest), 1)]...)
		case "node", "python", "ruby", "perl", "php":
			switch options, rest := cutOptions(args, "-W -X -r --require --import --loader", nil); {
			case len(rest) == 0, slices.Contains(options, "-c"), slices.Contains(options, "-e"), slices.Contains(options, "--test"):
			case slices.Contains(options, "-m"):
				// Python looks in the working directory first, so a new pytest.py stands in for pytest.
				module := strings.ReplaceAll(rest[0], ".", "/")
				add(dir, module+".py", module+"/__main__.py")
			default:
				add(dir, rest[0])
			}
		}
	}
	return paths
}

// scriptsOfLine is scriptsOf for a line of the shell's.
func scriptsOfLine(dir, line string) (paths []string) {
	var outer []string // the directory at each "(" that is open
	for _, words := range commandsOf(line) {
		for len(words) > 0 && (strings.Contains(words[0], "=") || slices.Contains([]string{"if", "then", "elif", "else", "while", "until", "do", "!", "{"}, words[0])) {
			words = words[1:]
		}
		switch {
		case len(words) == 0:
		case words[0] == "(":
			outer = append(outer, dir)
		case words[0] == ")" && len(outer) > 0:
			dir, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case words[0] == "cd":
			dir = from(dir, words[len(words)-1])
		case words[0] == "." || words[0] == "source":
			paths = append(paths, scriptsOf(dir, append([]string{"sh"}, words[1:]...))...)
		default:
			paths = append(paths, scriptsOf(dir, words)...)
		}
	}
	return paths
}

// commandsOf splits a line of the shell's into simple commands, and expands
// nothing. Each parenthesis is a command of its own.
func commandsOf(line string) (commands [][]string) {
	var words []string
	var word []byte
	var quote byte
	line += "\n"
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+2 < len(line):
			if i++; line[i] != '\n' {
				word = append(word, line[i])
			}
		case c == quote && quote != 0:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == '#' && len(word) == 0:
			i += strings.IndexByte(line[i:], '\n') - 1
		case quote != 0 || strings.IndexByte(" \t\r\n;&|()`<>", c) < 0:
			word = append(word, c)
		default:
			if len(word) > 0 {
				words, word = append(words, string(word)), word[:0]
			}
			if strings.IndexByte(" \t\r<>", c) < 0 {
				commands, words = append(commands, words), nil
			}
			if c == '(' || c == ')' {
				commands = append(commands, []string{string(c)})
			}
		}
	}
	return commands
}

// cutOptions parts args before the first operand. The options in valued take the
// next word with them, and skip, which may be nil, names more that is no operand.
func cutOptions(args []string, valued string, skip func(string) bool) (options, rest []string) {
	i := 0
	for i < len(args) && (strings.HasPrefix(args[i], "-") || skip != nil && skip(args[i])) {
		if slices.Contains(strings.Fields(valued), args[i]) {
			i++
		}
		i = min(i+1, len(args))
	}
	return args[:i], args[i:]
}

// isLauncherWord reports whether a word is a launcher's verb, an assignment or a duration.
func isLauncherWord(word string) bool {
	return word == "run" || word == "exec" || strings.Contains(word, "=") || strings.IndexAny(word, "0123456789") == 0
}

// valueOf returns the last value of an option with these spellings, or "".
func valueOf(args []string, spellings ...string) (value string) {
	for i, arg := range args {
		for _, option := range spellings {
			switch rest, found := strings.CutPrefix(arg, option); {
			case arg == option && i+1 < len(args):
				value = args[i+1]
			case found && (len(option) == len("-C") || strings.HasPrefix(rest, "=")):
				value = strings.TrimPrefix(rest, "=")
			}
		}
	}
	return value
}

// from returns where a path leads from dir.
func from(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}
