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
	grants := slices.DeleteFunc(slices.Clone(v.grants), func(g *grant) bool { return !g.covers(t) })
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

// Grants reports whether a secret of that name is bound to any host.
func (v *Vault) Grants(name string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(v.grants, func(g *grant) bool { return g.Name == name })
}
