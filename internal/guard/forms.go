// Package guard reads command lines as their programs do, so that a rule
// written for "git push" also meets "/usr/bin/git -C dir push". It guards
// against mistakes: a program that is renamed, or that does the work itself,
// passes.
//
// The guest links this package, so it imports next to nothing.
package guard

import (
	"slices"
	"strings"
)

// maxReadings bounds the spellings of one command line, however deeply its
// wrappers and aliases nest.
const maxReadings = 64

// Forms returns the plain spellings of a command, which rules are matched
// against. The first is the command as given, less the program's directory.
// The others leave out wrappers, interpreters and options before the verb.
func Forms(argv []string) []string {
	var forms []string
	for _, words := range readings(argv) {
		forms = append(forms, strings.Join(words, " "))
	}
	return forms
}

// Programs returns the first word of each of the command's forms.
func Programs(argv []string) []string {
	var names []string
	for _, words := range readings(argv) {
		if name, _, _ := strings.Cut(words[0], " "); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// readings returns argv and whatever else it amounts to, each once.
func readings(argv []string) [][]string {
	var all [][]string
	add := func(words []string) {
		if len(words) == 0 || len(all) == maxReadings {
			return
		}
		words = join(base(words[0]), words[1:])
		if !slices.ContainsFunc(all, func(seen []string) bool { return slices.Equal(seen, words) }) {
			all = append(all, words)
		}
	}
	add(argv)
	for i := 0; i < len(all); i++ {
		name, args := all[i][0], all[i][1:]
		add(respell(name, args))
		add(unwrap(name, args))
		for _, words := range verbsFirst(name, args) {
			add(words)
		}
	}
	return all
}

// respell gives a program or a verb its usual name, or returns nil.
func respell(name string, args []string) []string {
	switch name {
	case "npm-cli":
		return join("npm", args)
	case "npx-cli":
		return join("npx", args)
	case "yarnpkg":
		return join("yarn", args)
	case "nodejs":
		return join("node", args)
	case "flyctl":
		return join("fly", args)
	case "mvnw":
		return join("mvn", args)
	case "docker-compose", "docker-buildx":
		return join("docker", join(strings.TrimPrefix(name, "docker-"), args))
	case "git":
		return gitAlias(args)
	case "npm":
		// npm takes any prefix of a verb that no other verb shares.
		if len(args) > 0 && among("pu pub publ publi publis", args[0]) {
			return join("npm", join("publish", args[1:]))
		}
	case "vercel":
		// With no verb, it deploys.
		if slices.Contains(args, "--prod") && len(skipOptions(args, toolNamed(name).valued)) == 0 {
			return join(name, join("deploy", args))
		}
	case "docker", "podman":
		verb := args
		if len(verb) > 0 && among("buildx image compose", verb[0]) {
			verb = verb[1:]
		}
		if len(verb) > 0 && among("build bake", verb[0]) && slices.Contains(verb, "--push") {
			return join(name, join("push", args))
		}
	}
	if verb, ok := strings.CutPrefix(name, "git-"); ok {
		return join("git", join(verb, args))
	}
	// python3.13, and the yarn-4.5.0 that a project keeps for itself.
	if stem := strings.TrimRight(name, "0123456789.-"); stem != name && among("python pypy ruby gem yarn", stem) {
		return join(stem, args)
	}
	return nil
}

// gitAlias expands a verb that the same command line defines with -c.
func gitAlias(args []string) []string {
	rest := skipOptions(args, toolNamed("git").valued)
	if len(rest) == 0 {
		return nil
	}
	options := args[:len(args)-len(rest)]
	for i := len(options) - 1; i > 0; i-- {
		key, value, _ := strings.Cut(options[i], "=")
		if options[i-1] != "-c" || !strings.EqualFold(key, "alias."+rest[0]) {
			continue
		}
		if line, ok := strings.CutPrefix(value, "!"); ok {
			return append(fields(line), rest[1:]...)
		}
		return join("git", slices.Concat(options, fields(value), rest[1:]))
	}
	return nil
}

// fields splits a simple command line into words.
func fields(line string) []string {
	words := strings.Fields(line)
	for i, w := range words {
		words[i] = strings.Trim(w, `"'`)
	}
	return words
}

func base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func join(first string, rest []string) []string { return append([]string{first}, rest...) }

// among reports whether word is in list, whose words are parted by spaces.
func among(list, word string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == word {
			return true
		}
	}
	return false
}

// skipOptions returns args from the first word that is neither an option nor
// the value of one of the valued options.
func skipOptions(args []string, valued string) []string {
	for len(args) > 0 && len(args[0]) > 1 && (args[0][0] == '-' || args[0][0] == '+') {
		if args[0] == "--" {
			return args[1:]
		}
		if among(valued, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}
