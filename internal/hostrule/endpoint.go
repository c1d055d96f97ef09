package hostrule

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Endpoint is a set of HTTP requests, by method and path.
type Endpoint struct {
	methods string // sorted, with commas between; or "*"
	path    string // as it was written
}

const everyPath = "/**"

// ParseEndpoint reads "METHODS /path", as in "GET,HEAD /org/**".
func ParseEndpoint(spec string) (Endpoint, error) {
	fields := strings.Fields(spec)
	if len(fields) != 2 {
		return Endpoint{}, errors.New(`an endpoint is methods and a path, as in "GET,HEAD /org/**"`)
	}
	return newEndpoint(fields[0], fields[1])
}

func newEndpoint(methods, path string) (Endpoint, error) {
	list := strings.Split(strings.ToUpper(methods), ",")
	for _, m := range list {
		// A misspelt method in a deny rule would deny nothing.
		if methods != "*" && !knownMethod(m) {
			return Endpoint{}, fmt.Errorf("%q is not a method; write them as in GET,HEAD, or * for all", m)
		}
	}
	if !strings.HasPrefix(path, "/") {
		return Endpoint{}, errors.New("a path starts with a slash")
	}
	if strings.ContainsAny(path, "?#") {
		return Endpoint{}, errors.New("a rule matches the path alone, without a query")
	}
	if strings.ContainsFunc(path, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return Endpoint{}, errors.New("a path is ASCII; percent-encode other characters")
	}
	parts, ok := segments(path)
	if !ok {
		return Endpoint{}, errors.New("servers differ on how to read that path")
	}
	if strings.Count(strings.Join(parts, "/"), "*") != strings.Count(path, "*") {
		return Endpoint{}, errors.New("a rule cannot match a literal asterisk")
	}
	if slices.ContainsFunc(parts, func(s string) bool { return s != "**" && strings.Contains(s, "**") }) {
		return Endpoint{}, errors.New("** stands for whole segments, as in /org/**")
	}
	slices.Sort(list)
	return Endpoint{strings.Join(slices.Compact(list), ","), path}, nil
}

func knownMethod(m string) bool {
	switch m {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY", webSocket,
		"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT":
		return true
	}
	return false
}

func (e Endpoint) String() string { return e.methods + " " + e.path }

// Covers reports whether r is in the set however a server may read it. This
// is the test for granting something.
func (e Endpoint) Covers(r *http.Request) bool { return e.covers(readRequest(r)) }

func (e Endpoint) covers(r request) bool {
	if slices.ContainsFunc(r.methods, func(m string) bool { return !e.hasMethod(m) }) {
		return false
	}
	if e.path == everyPath {
		return true
	}
	want, _ := segments(e.path)
	return r.clear && matchPath(want, r.path) && matchPath(resplit(want), resplit(r.path))
}

// touches reports whether some server may read r as in the set. This is the
// test for denying something.
func (e Endpoint) touches(r request) bool {
	if !slices.ContainsFunc(r.methods, func(m string) bool { return e.hasMethod(strings.ToUpper(m)) }) {
		return false
	}
	want, _ := segments(e.path)
	return !r.clear || matchPath(want, r.path) ||
		matchPath(loosen(want), loosen(r.path)) || matchPath(loosen(resplit(want)), loosen(resplit(r.path)))
}

func (e Endpoint) hasMethod(m string) bool {
	return e.methods == "*" || slices.Contains(strings.Split(e.methods, ","), m)
}

func matchPath(pattern, path []string) bool {
	return glob(pattern, path, "**", func(p, s string) bool {
		return glob([]byte(p), []byte(s), '*', func(a, b byte) bool { return a == b })
	})
}

// glob matches s against a pattern in which star stands for any run of items.
// It goes back only to the latest star, so its time is at worst the product of
// the two lengths.
func glob[T comparable](pattern, s []T, star T, same func(p, s T) bool) bool {
	p, i, lastStar, resume := 0, 0, -1, 0
	for i < len(s) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			lastStar, resume = p, i
			p++
		case p < len(pattern) && same(pattern[p], s[i]):
			p++
			i++
		case lastStar >= 0:
			resume++
			p, i = lastStar+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(item T) bool { return item != star })
}
