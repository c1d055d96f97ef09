package policy

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"cordon/internal/git"
	"cordon/internal/hostrule"
	"cordon/internal/secret"
)

// Action is what a rule is about.
type Action string

// The actions.
const (
	Network Action = "network"
	Secret  Action = "secret"
	Exec    Action = "exec"
	Apply   Action = "apply"
	Tool    Action = "tool"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Action) UnmarshalText(b []byte) error {
	switch value := Action(strings.ToLower(string(b))); value {
	case Network, Secret, Exec, Apply, Tool:
		*a = value
		return nil
	}
	return fmt.Errorf("%q is not an action: use network, secret, exec, apply or tool", b)
}

// Decision is what a rule says.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Decision) UnmarshalText(b []byte) error {
	switch value := Decision(strings.ToLower(string(b))); value {
	case Allow, Ask, Deny:
		*d = value
		return nil
	}
	return fmt.Errorf("%q is not a decision: use allow, ask or deny", b)
}

func (d Decision) strictness() int {
	switch d {
	case Allow:
		return 0
	case Ask:
		return 1
	}
	return 2
}

// Unlisted is the decision for a host that no rule names: Deny or Ask.
type Unlisted Decision

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Unlisted) UnmarshalText(b []byte) error {
	if value := Decision(strings.ToLower(string(b))); value == Deny || value == Ask {
		*u = Unlisted(value)
		return nil
	}
	return fmt.Errorf("%q is not what can become of an unlisted host: use deny or ask", b)
}

func (u Unlisted) strictness() int { return Decision(u).strictness() }

// Rule is one [[rule]] table.
type Rule struct {
	Action   Action   `toml:"action" doc:"What the rule is about: network, secret, exec, apply or tool."`
	Match    string   `toml:"match" doc:"A host, NAME[@HOST], a command line, a path in gitignore syntax, or TOOL [SUBJECT]. * stands for any text."`
	Decision Decision `toml:"decision" doc:"allow, ask or deny."`
}

func (r Rule) String() string { return fmt.Sprintf("%s %s %s", r.Decision, r.Action, r.Match) }

// maxMatch bounds a rule's pattern, in bytes.
const maxMatch = 1024

// scope is where a rule competes.
type scope string

const (
	shared scope = ""
	// provisional is a question of an untrusted project's, which counts only for
	// hosts that are allowed without it.
	provisional scope = "untrusted: "
	// ofMachine rules compete among themselves, and no verdict is laxer than theirs.
	ofMachine scope = "machine: "
)

// row is a rule that is ready to be matched.
type row struct {
	Rule
	source string
	scope  scope

	text  string         // of exec, apply and tool, the pattern; of secret, that of the name
	hosts hostrule.Hosts // of network and secret
	paths *git.Ignore    // of apply
}

func (r Rule) compile(source string) (row, error) {
	c := row{Rule: r, source: source, text: strings.TrimSpace(r.Match)}
	var err error
	switch {
	case r.Action == "" || r.Decision == "" || c.text == "":
		err = errors.New("a rule needs an action, a match and a decision")
	case len(r.Match) > maxMatch:
		err = fmt.Errorf("a rule's match has at most %d bytes", maxMatch)
	case strings.ContainsFunc(c.text, func(c rune) bool { return c != '\t' && unicode.IsControl(c) }):
		err = errors.New("a rule's match cannot hold a control character")
	case r.Action == Network:
		err = c.compileNetwork()
	case r.Action == Secret:
		err = c.compileSecret()
	case r.Action == Exec:
		err = c.compileExec()
	case r.Action == Apply:
		err = c.compileApply()
	case r.Action == Tool:
		err = c.compileTool()
	default:
		err = new(Action).UnmarshalText([]byte(r.Action))
	}
	return c, err
}

func (r *row) compileNetwork() (err error) {
	switch r.Decision {
	case Deny:
		r.hosts, err = hostrule.AnyPortHosts("deny", r.text)
	case Ask:
		if r.hosts, err = hostrule.WebHosts("ask about", r.text); err == nil && r.hosts.Narrow() {
			err = errors.New("a question is about a host and a port, so an ask rule takes no methods or path")
		}
	default:
		if err = new(hostrule.List).Allow(r.text); err == nil {
			r.hosts, err = hostrule.WebHosts("allow", r.text)
		}
	}
	return err
}

func (r *row) compileSecret() (err error) {
	name, hosts, found := strings.Cut(r.text, "@")
	if err := secret.CheckName(strings.ReplaceAll(name, "*", "_")); err != nil {
		return err
	}
	if r.text = name; !found {
		hosts = "*"
	}
	if r.hosts, err = hostrule.AnyPortHosts("match", hosts); err == nil && r.hosts.Narrow() {
		err = errors.New("a secret's rule is NAME or NAME@HOST[:PORT], without methods or a path")
	}
	return err
}

// compileExec drops the program's directory, as the forms of a command do.
func (r *row) compileExec() error {
	words := strings.Fields(r.text)
	if i := strings.LastIndexByte(words[0], '/'); i >= 0 && words[0][0] != '*' {
		if words[0] = words[0][i+1:]; words[0] == "" || words[0][0] == '*' {
			return errors.New("an exec rule matches a program by its name, wherever it lies, and not by its directory")
		}
	}
	r.text = strings.Join(words, " ")
	return nil
}

func (r *row) compileApply() error {
	if rest, ok := strings.CutPrefix(r.text, "./"); ok {
		r.text = "/" + rest
	}
	if strings.HasPrefix(r.text, "!") {
		return errors.New("a rule cannot start with !; write the exception as a rule of its own")
	}
	if strings.Trim(r.text, "/") == "" || strings.Contains("/"+r.text+"/", "/../") || strings.HasPrefix(r.text, "~/") {
		return errors.New("the match of an apply rule is a path in the project, or * for them all")
	}
	// What restricts must hold on a file system that ignores letter case.
	r.paths = git.Patterns([]string{r.text}, r.Decision != Allow)
	return nil
}

// spell writes the rule in its normal form. A preset gives several lines.
func (r *row) spell() (lines []string) {
	matches := []string{r.text}
	if r.Action == Network || r.Action == Secret {
		matches = r.hosts.Describe()
	}
	for _, match := range matches {
		if r.Action == Secret {
			match = r.text + "@" + match
		}
		lines = append(lines, string(r.scope)+Rule{r.Action, match, r.Decision}.String())
	}
	return lines
}
