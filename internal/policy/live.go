package policy

import (
	"slices"

	"cordon/internal/hostrule"
)

// Denying returns a policy of one deny rule, for what a live box gives up.
func Denying(action Action, match, source string) (*Policy, error) {
	r, err := Rule{action, match, Deny}.compile(source)
	return &Policy{rules: table{r}}, err
}

// MayAsk reports whether a connection to some port of h could be a question.
func (p *Policy) MayAsk(h hostrule.Host) bool {
	return p.Unlisted == Ask || slices.ContainsFunc(p.rules, func(r row) bool {
		return r.Action == Network && r.Decision == Ask && r.hosts.Holds(h)
	})
}

// NamesSecret reports whether a rule is about a secret, towards whatever host.
func (p *Policy) NamesSecret(name string) bool {
	return slices.ContainsFunc(p.rules, func(r row) bool { return r.Action == Secret && glob(r.text, name) })
}
