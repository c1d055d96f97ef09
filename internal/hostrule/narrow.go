package hostrule

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/text"
)

// Narrowed reports whether what may go to t depends on method and path.
func (l *List) Narrowed(t Target) bool {
	applies := func(r rule) bool { return r.narrow() && r.matches(t) }
	whole := func(r rule) bool { return !r.narrow() && r.admits(t) }
	return l.ceiling != nil && l.ceiling.Narrowed(t) ||
		slices.ContainsFunc(l.deny, applies) || slices.ContainsFunc(l.allow, applies) && !slices.ContainsFunc(l.allow, whole)
}

// admits is matches for an allow rule, save that "*" yields to the narrow rules
// for an address. Those may be all that lets a private address be reached.
func (r rule) admits(t Target) bool { return r.matches(t) && (!r.all || !t.Host.addr.IsValid()) }

// NarrowedHosts returns the names, *.suffixes and addresses of narrow rules.
func (l *List) NarrowedHosts() []string {
	var hosts []string
	if l.ceiling != nil {
		hosts = l.ceiling.NarrowedHosts()
	}
	for _, r := range slices.Concat(l.allow, l.deny) {
		if r.narrow() {
			hosts = append(hosts, r.pattern.String())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// CheckRequest judges one HTTP request to t. The reason is printable ASCII,
// and holds neither the query nor a header.
func (l *List) CheckRequest(t Target, r *http.Request) Verdict {
	if v := l.Check(t); !v.Allowed || !l.Narrowed(t) {
		return v
	}
	if v, capped := l.capped(t, r); capped {
		return v
	}
	req := readRequest(r)
	refusal := func(why string) Verdict {
		if !req.clear {
			why += " (servers differ on how to read this request's path)"
		}
		return Verdict{Reason: excerpt(strings.Join(req.methods, ",")) + " " + excerpt(pathOf(r)) + " is " + why}
	}
	for _, d := range l.deny {
		if d.narrow() && d.matches(t) && d.endpoint.touches(req) {
			return refusal("denied by " + d.String())
		}
	}
	onlyDenied := !slices.ContainsFunc(l.allow, func(a rule) bool { return a.narrow() && a.matches(t) })
	for _, a := range l.allow {
		if onlyDenied && a.matches(t) || a.admits(t) && (!a.narrow() || a.endpoint.covers(req)) {
			return Verdict{Allowed: true, Reason: "allowed by " + a.String()}
		}
	}
	v := refusal("not on the allowlist")
	v.Flag = AllowFlag(t)
	// The box chooses the path, and must not get a wildcard into the advice.
	if path := pathOf(r); len(path) <= maxExcerpt && !strings.Contains(path, "*") {
		if e, err := newEndpoint(strings.Join(req.methods, ","), path); err == nil && e.methods != "*" && e.covers(req) {
			host := t.String()
			if _, literal := t.Host.Addr(); !literal && slices.Contains(webPorts(), t.Port) {
				host = t.Host.String()
			}
			v.Flag = "--allow " + text.Shell(e.methods+" "+host+e.path)
		}
	}
	return v
}

const maxExcerpt = 160

func excerpt(s string) string {
	if len(s) > maxExcerpt {
		s = s[:maxExcerpt] + "..."
	}
	quoted := strconv.QuoteToASCII(s)
	return quoted[1 : len(quoted)-1]
}
