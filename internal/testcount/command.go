package testcount

import (
	"path"
	"slices"
	"strings"
)

// Env returns the NAME=value assignments to set on top of environ so that
// runners print their counts, also behind make or npm.
func Env(environ []string) []string {
	var flags string
	for _, kv := range environ {
		if value, ok := strings.CutPrefix(kv, "GOFLAGS="); ok {
			flags = value
		}
	}
	// Not -test.v, which only go test knows: makefiles often say "go build $(GOFLAGS)".
	return []string{"GOFLAGS=" + strings.TrimSpace(flags+" -v")}
}

// IsRunner reports whether argv asks a known runner for tests, directly or
// through a launcher such as env, npx, uv run or python -m. What make or a
// script will run is not known from argv.
func IsRunner(argv []string) bool { return runnerOf(argv) != "" }

// runnerOf names the runner that argv starts, or returns "".
func runnerOf(argv []string) string {
	for len(argv) > 0 {
		name, args := program(argv[0]), argv[1:]
		has := func(words ...string) bool {
			return slices.ContainsFunc(args, func(a string) bool { return slices.Contains(words, a) })
		}
		rest := operands(args)
		sub := ""
		if len(rest) > 0 {
			sub = rest[0]
		}
		switch name {
		case "pytest", "unittest", "jest", "vitest", "mocha", "rspec", "phpunit", "ctest":
			return name
		case "go":
			return when(sub == "test", name)
		case "cargo", "cargo-nextest":
			if sub == "nextest" {
				return when(has("run", "r"), sub)
			}
			return when(sub == "test" || sub == "t", "cargo")
		case "mvn", "mvnw", "mvnd":
			return when(has("test", "package", "integration-test", "verify", "install", "surefire:test", "failsafe:integration-test"), "maven")
		case "gradle", "gradlew":
			return when(gradleTests(args), "gradle")
		case "node", "nodejs", "tsx":
			if has("--test") {
				return "node"
			}
		case "npm", "pnpm", "yarn", "bundle", "uv", "poetry", "pipenv", "pdm", "hatch", "coverage", "composer":
			if sub == "exec" || sub == "dlx" || sub == "x" || sub == "run" && name != "npm" {
				rest = operands(rest[1:])
			}
		case "env", "timeout", "nice", "time", "xvfb-run", "npx", "bunx", "uvx", "cross-env", "nyc", "c8", "python", "pypy", "php":
		default:
			return ""
		}
		argv = rest
	}
	return ""
}

func when(ok bool, name string) string {
	if ok {
		return name
	}
	return ""
}

// program is a command's name without directory, version or extension.
func program(arg string) string {
	name, _, _ := strings.Cut(path.Base(arg), "@")
	switch name {
	case "py.test":
		return "pytest"
	case "c8":
		return name
	}
	name, _, _ = strings.Cut(name, ".")
	return strings.TrimRight(name, "-0123456789")
}

// operands drops what precedes a command or subcommand: options, the values of
// the common ones, assignments, durations and toolchains.
func operands(args []string) []string {
	for len(args) > 0 {
		switch a := args[0]; {
		case len(args) > 1 && slices.Contains([]string{"-C", "-W", "-X", "-Z", "-d", "--with", "--group", "--extra", "--filter", "--package", "--config"}, a):
			args = args[2:]
		case a == "" || strings.ContainsAny(a[:1], "-+0123456789") || strings.Contains(a, "="):
			args = args[1:]
		default:
			return args
		}
	}
	return nil
}

// gradleTests reports whether Gradle's arguments ask for tests.
func gradleTests(args []string) bool {
	var implied, excluded bool
	for i, a := range args {
		switch {
		case i > 0 && (args[i-1] == "-x" || args[i-1] == "--exclude-task"):
			excluded = excluded || isTestTask(a)
		case isTestTask(a):
			return true
		case a == "check" || a == "build":
			implied = true
		}
	}
	return implied && !excluded
}

// isTestTask reports whether a Gradle task's path is that of a usual test task.
func isTestTask(task string) bool {
	switch name := task[strings.LastIndexByte(task, ':')+1:]; name {
	case "test", "unitTest", "intTest", "integTest", "integrationTest", "functionalTest", "e2eTest", "jvmTest":
		return true
	default:
		return strings.HasPrefix(name, "test") && strings.HasSuffix(name, "Test")
	}
}
