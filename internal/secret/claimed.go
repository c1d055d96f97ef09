package secret

import (
	"net/http"
	"slices"

	"cordon/internal/hostrule"
)

// Claimed names the secrets that Inject would put into req. Its error is the
// one with which Inject would refuse them.
func (v *Vault) Claimed(t hostrule.Target, req *http.Request) ([]string, error) {
	v.mu.Lock()
	grants := slices.DeleteFunc(slices.Clone(v.grants), func(g *grant) bool { return !g.Covers(t) })
	v.mu.Unlock()
	_, placeholders, err := findPlaceholders(req.Header, grants)
	if err != nil {
		return nil, err
	}
	var claims []*claim
	var names []string
	for _, placeholder := range placeholders {
		c := claimOn(placeholder, grants, req)
		claims, names = append(claims, c), append(names, c.limits[0].Name)
	}
	slices.Sort(names)
	return slices.Compact(names), v.admit(t, claims, false)
}

// Names lists the secrets that are bound to a host.
func (v *Vault) Names() (names []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, g := range v.grants {
		names = append(names, g.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
