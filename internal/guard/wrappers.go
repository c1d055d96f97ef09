package guard

import (
	"slices"
	"strings"
)

// wrappers have no verbs: what follows their options is another command.
const wrappers = "env nice time timeout sudo doas npx pnpx bunx uvx node ruby python pypy"

// unwrap returns the command that a wrapper or an interpreter is told to
// run, or nil. A shell needs no entry: what it runs, it starts as a program.
func unwrap(name string, args []string) []string {
	switch name {
	case "env":
		return afterEnv(args)
	case "nohup", "setsid", "corepack", "busybox":
		return skipOptions(args, "")
	case "nice":
		return skipOptions(args, "-n --adjustment")
	case "time":
		return skipOptions(args, "-f --format -o --output")
	case "timeout":
		rest := skipOptions(args, "-k --kill-after -s --signal")
		return rest[min(1, len(rest)):]
	case "sudo", "doas":
		return afterEnv(skipOptions(args, "-u --user -g --group -C -D --chdir -p --prompt"))
	case "npx", "pnpx", "bunx", "uvx":
		return packaged(args)
	case "npm", "pnpm", "yarn", "bun", "bundle":
		if len(args) > 0 && among("exec x dlx", args[0]) {
			return packaged(args[1:])
		}
	case "uv", "pipx", "poetry":
		if len(args) > 0 && args[0] == "run" {
			return packaged(args[1:])
		}
	case "node":
		return script(args, "-r --require --import --loader -C --conditions --env-file", "-e --eval -p --print -c --check")
	case "ruby":
		return script(args, "-I -r -C", "-e -c")
	case "python", "pypy":
		return python(args)
	}
	if strings.HasPrefix(name, "ld-linux") || strings.HasPrefix(name, "ld-musl") || name == "ld.so" {
		return skipOptions(args, "--library-path --preload --argv0 --audit")
	}
	return nil
}

func afterEnv(args []string) []string {
	for len(args) > 0 {
		switch arg := args[0]; {
		case len(args) > 1 && among("-S --split-string", arg):
			args = append(fields(args[1]), args[2:]...)
		case len(args) > 1 && among("-u --unset -C --chdir -a --argv0", arg):
			args = args[2:]
		case strings.HasPrefix(arg, "-") || strings.Contains(arg, "="):
			args = args[1:]
		default:
			return args
		}
	}
	return nil
}

// packaged reads what follows a package runner: [OPTIONS] NAME[@VERSION] ARGS.
func packaged(args []string) []string {
	rest := skipOptions(args, "-p --package --from --with --spec --python --registry -w --workspace --project --directory --group --extra")
	if len(rest) == 0 {
		return nil
	}
	name, _, _ := strings.Cut(base(rest[0]), "@")
	if len(rest) > 1 && rest[1] == "--" {
		rest = rest[1:]
	}
	return join(name, rest[1:])
}

// script reads an interpreter's arguments, and names the script without its
// extension. With one of the inline options, no script is run.
func script(args []string, valued, inline string) []string {
	rest := skipOptions(args, valued)
	if len(rest) == 0 || slices.ContainsFunc(args[:len(args)-len(rest)], func(o string) bool { return among(inline, o) }) {
		return nil
	}
	name := base(rest[0])
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && among(".js .cjs .mjs .py .rb", name[dot:]) {
		name = name[:dot]
	}
	return join(name, rest[1:])
}

// python is script, but for "-m MODULE", which may be written as one word.
func python(args []string) []string {
	const valued = "-W -X --check-hash-based-pycs"
	rest := skipOptions(args, valued)
	for i, option := range args[:len(args)-len(rest)] {
		if module, ok := strings.CutPrefix(option, "-m"); ok && module != "" {
			return join(module, args[i+1:])
		}
	}
	return script(args, valued, "-c")
}
