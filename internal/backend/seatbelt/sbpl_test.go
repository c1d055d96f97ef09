package seatbelt

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A model of Seatbelt's language, as far as cordon's profiles use it. It shows what a
// profile says, and not that macOS agrees.

// form is a list, or else a word or a string.
type form struct {
	text string
	list []form
}

var tokens = regexp.MustCompile(`;[^\n]*|\s+|[()]|#?"[^"\\]*"|[^\s()";]+`)

func parse(text string) ([]form, error) {
	stack, used := [][]form{nil}, 0
	for _, token := range tokens.FindAllString(text, -1) {
		top := len(stack) - 1
		switch used += len(token); {
		case token[0] == ';', strings.TrimSpace(token) == "":
		case token == "(":
			stack = append(stack, nil)
		case token == ")" && (top == 0 || stack[top] == nil):
			return nil, errors.New("a stray or empty list")
		case token == ")":
			stack = append(stack[:top-1], append(stack[top-1], form{list: stack[top]}))
		default:
			stack[top] = append(stack[top], form{text: strings.Trim(token, `#"`)})
		}
	}
	if len(stack) != 1 || used != len(text) {
		return nil, errors.New("an open list or string")
	}
	return stack[0], nil
}

// model is a profile as sandbox-exec is given it.
type model struct {
	rules   []form
	params  map[string]string
	command []string
}

func load(args []string) (m model, err error) {
	m.params = map[string]string{}
	for ; len(args) >= 2 && args[0] != "--" && err == nil; args = args[2:] {
		switch args[0] {
		case "-p":
			m.rules, err = parse(args[1])
		case "-D":
			name, value, _ := strings.Cut(args[1], "=")
			m.params[name] = value
		default:
			err = fmt.Errorf("no option %q", args[0])
		}
	}
	if err == nil && (len(args) == 0 || args[0] != "--") {
		err = errors.New("the options do not end")
	}
	if err == nil {
		m.command = args[1:]
	}
	return m, err
}

// request is an operation on a name: a path, a service, or "tcp4 localhost:1".
// A fact is any other filter that holds, such as "vnode-type DIRECTORY".
type request struct {
	operation, name string
	facts           []string
}

// allows takes the last rule that matches, among those for the operation itself, then
// those for a group that holds it, then the default.
func (m model) allows(operation, name string, facts ...string) bool {
	r := request{operation, name, facts}
	for _, names := range []func(string) bool{
		func(word string) bool { return word == operation },
		func(word string) bool {
			return strings.HasSuffix(word, "*") && strings.HasPrefix(operation, word[:len(word)-1])
		},
		func(word string) bool { return word == "default" },
	} {
		for _, rule := range slices.Backward(m.rules) {
			if !slices.ContainsFunc(rule.list[1:], func(f form) bool { return names(f.text) }) {
				continue
			}
			filters := slices.DeleteFunc(slices.Clone(rule.list), func(f form) bool { return f.list == nil || f.list[0].text == "with" })
			if len(filters) == 0 || slices.ContainsFunc(filters, func(f form) bool { return m.matches(f, r) }) {
				return rule.list[0].text == "allow"
			}
		}
	}
	panic("the profile has no default")
}

func (m model) value(f form) string {
	if f.list == nil {
		return f.text
	}
	value, defined := m.params[f.list[1].text]
	if f.list[0].text != "param" || !defined {
		panic(fmt.Sprint("no such parameter: ", f))
	}
	return value
}

func (m model) matches(filter form, r request) bool {
	kind, args := filter.list[0].text, filter.list[1:]
	switch kind {
	case "require-all":
		return !slices.ContainsFunc(args, func(f form) bool { return !m.matches(f, r) })
	case "literal", "global-name", "sysctl-name":
		return r.name == m.value(args[0])
	case "subpath":
		return strings.HasPrefix(r.name+"/", m.value(args[0])+"/")
	case "sysctl-name-prefix", "ipc-posix-name-prefix":
		return strings.HasPrefix(r.name, m.value(args[0]))
	case "regex":
		return regexp.MustCompile(args[0].text).MatchString(r.name)
	case "local", "remote":
		if args[0].text == "unix-socket" {
			return m.matches(args[1], r)
		}
		protocol, address, _ := strings.Cut(r.name, " ")
		return strings.HasPrefix(protocol, args[0].text) && address == m.value(args[1])
	case "target", "vnode-type", "extension", "ioctl-command", "fcntl-command", "socket-domain", "xpc-service-name-prefix":
		return slices.ContainsFunc(args, func(f form) bool { return slices.Contains(r.facts, kind+" "+f.text) })
	}
	panic("no such filter: " + kind)
}

func tcp(port int) string { return "tcp4 localhost:" + strconv.Itoa(port) }
