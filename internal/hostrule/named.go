package hostrule

import "net/http"

// NamedHosts returns the names, *.suffixes and single addresses of the allow
// rules: all but "*" and ranges.
func (l *List) NamedHosts() (hosts []string) {
	for _, r := range l.allow {
		if !r.all && (!r.block.IsValid() || r.block.IsSingleIP()) {
			hosts = append(hosts, r.pattern.String())
		}
	}
	return hosts
}

// Methods returns a request's method, and then each that it asks to be taken for.
func Methods(r *http.Request) []string { return readRequest(r).methods }
