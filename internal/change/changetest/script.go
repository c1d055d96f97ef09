// Package changetest makes random file operations, and compares trees, for the
// tests of everything that carries changes.
package changetest

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Check runs a property a fixed number of times from a fixed seed, unless the
// flags -rapid.checks and -rapid.seed say otherwise.
func Check(t *testing.T, checks int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]any{"rapid.seed": 1, "rapid.checks": checks, "rapid.nofailfile": true} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(fmt.Sprint(value)); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = f.Value.Set(f.DefValue) }()
		}
	}
	rapid.Check(t, property)
}

// path draws from few names, so that operations meet.
func path(t *rapid.T) string {
	names := rapid.SampledFrom([]string{"a", "b", "a", "b", "c", "a.b", "-x y", "n\nl", "\xff\"\\", "é\x1b[0m"})
	return "'./" + strings.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "path"), "/") + "'"
}

// The functions of a script. None follows a link, and each may fail.
const prelude = `exec 2>/dev/null; umask 022
real() { d=${1%/*}; while [ "$d" != . ]; do [ ! -L "$d" ] || return 1; d=${d%/*}; done; }
room() { real "$1" && mkdir -p "${1%/*}"; }
put() { room "$1" && [ ! -L "$1" ] && printf "$2" >"$1"; }
add() { room "$1" && [ ! -L "$1" ] && printf "$2" >>"$1"; }
dir() { room "$1" && mkdir "$1"; }
del() { real "$1" && rm -rf "$1"; }
link() { room "$1" && ln -sT "$2" "$1"; }
hard() { real "$1" && [ ! -L "$1" ] && room "$2" && cp -T "$1" "$2.t" && ln -T "$2.t" "$2"; }
move() { real "$1" && room "$2" && mv -fT "$1" "$2"; }
mode() { real "$1" && [ ! -L "$1" ] && chmod "$2" "$1"; }
`

// Setup draws a script that makes a project. It has no hard links, since a box
// that writes to one name of the host's file does not change the others.
func Setup(t *rapid.T) string { return prelude + "hard() { :; }\n" + operations(t, false) }

// Script draws a shell script of file operations on the current directory.
// With lock, it ends by making some entries unreadable or read-only.
func Script(t *rapid.T, lock bool) string { return prelude + operations(t, lock) }

func operations(t *rapid.T, lock bool) string {
	content := rapid.SampledFrom([]string{``, `one\n`, `two\n`, `one\ntwo\nthree`, `cr\r\n`, `\0\1\377`})
	op := rapid.Custom(func(t *rapid.T) string {
		p := path(t)
		switch rapid.SampledFrom(strings.Fields("put put put add dir del del link hard move move mode refile redir")).Draw(t, "op") {
		case "put":
			return fmt.Sprintf("put %s '%s'", p, content.Draw(t, "content"))
		case "add":
			return fmt.Sprintf("add %s '%s'", p, content.Draw(t, "content"))
		case "dir":
			return "dir " + p
		case "del":
			return "del " + p
		case "link":
			return fmt.Sprintf("link %s %s", p, path(t))
		case "hard":
			return fmt.Sprintf("hard %s %s", p, path(t))
		case "move":
			return fmt.Sprintf("move %s %s", p, path(t))
		case "mode":
			return fmt.Sprintf("mode %s %s", p, rapid.SampledFrom([]string{"700", "755", "775"}).Draw(t, "mode"))
		case "refile":
			return fmt.Sprintf("del %s; put %[1]s '%s'", p, content.Draw(t, "content"))
		}
		return fmt.Sprintf("del %s; dir %[1]s", p)
	})
	ops := rapid.SliceOfN(op, 4, 16).Draw(t, "operations")
	if lock {
		ops = append(ops, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf("mode %s %s", path(t), rapid.SampledFrom([]string{"000", "555", "200"}).Draw(t, "mode"))
		}), 0, 4).Draw(t, "locks")...)
	}
	return strings.Join(ops, "\n") + "\ntrue\n"
}
