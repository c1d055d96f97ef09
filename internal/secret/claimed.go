package secret

import (
	"net/http"
	"slices"

	"cordon/internal/hostrule"
)

// Claimed names the secrets that Inject would put into req. Its error is the
// one with which Inject would refuse them.
func (v *Vault) Claimed(t hostrule.Target, req *http.Request) ([]string, error) {
	grants := v.grantsTo(t)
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
