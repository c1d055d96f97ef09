package telemetry

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"cordon/internal/text"
)

const (
	maxCommand = 1 << 10
	redacted   = "[redacted]"
)

// named matches a value whose name says that it is a credential. The log has
// already replaced those that are known, or have the shape of one.
var named struct {
	sync.Once
	name, value *regexp.Regexp
}

func credentialName() *regexp.Regexp {
	named.Do(func() {
		const word = `(?:passw(?:or)?d|secret|token|api[-_]?key|credentials?)`
		const name = `(?i)(` + word + `\w*=|--[\w-]*` + word + `\s+)`
		named.name, named.value = regexp.MustCompile(name), regexp.MustCompile(name+`(?:'[^']*'?|"[^"]*"?|[^\s'"]+)`)
	})
	return named.name
}

func (c *Collector) command(argv []string) string {
	if !c.Commands || len(argv) == 0 {
		return ""
	}
	words := slices.Clone(argv[:min(len(argv), maxCommand)])
	for i, word := range words {
		switch at := credentialName().FindStringIndex(word); {
		case i > 0 && endsInName(argv[i-1]+" "):
			words[i] = redacted
		case at != nil && word[at[1]-1] == '=' && !strings.ContainsAny(word[:at[0]], " \t\n"): // the word is NAME=VALUE
			words[i] = word[:at[1]] + redacted
		default:
			words[i] = clearLine(word)
		}
	}
	return clip(text.Shell(words...))
}

func endsInName(s string) bool {
	at := credentialName().FindStringIndex(s)
	return at != nil && at[0] == 0 && at[1] == len(s)
}

func (c *Collector) line(s string) string {
	if !c.Commands {
		return ""
	}
	return clip(clearLine(s))
}

// clearLine replaces the named values in a line of shell.
func clearLine(s string) string {
	credentialName()
	return named.value.ReplaceAllString(s[:min(len(s), 4*maxCommand)], "${1}"+redacted)
}

func clip(s string) string {
	if len(s) > maxCommand {
		s = s[:maxCommand] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}
