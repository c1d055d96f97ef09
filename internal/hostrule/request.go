package hostrule

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// webSocket is the method that a rule names to let a request be upgraded.
// What follows an upgrade is two-way, so GET alone must not allow it.
const webSocket = "WEBSOCKET"

// request is every way in which a server may read an HTTP request.
type request struct {
	methods []string // its own, and each that it asks to be taken for
	path    []string // decoded segments
	clear   bool     // false if the path may be taken for any other
}

func readRequest(r *http.Request) request {
	req := request{methods: []string{r.Method}}
	req.path, req.clear = segments(pathOf(r))
	for name, values := range r.Header {
		// CGI and its heirs do not tell an underscore from a hyphen.
		switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
		case "x-http-method-override", "x-http-method", "x-method-override":
			for _, value := range values {
				for m := range strings.SplitSeq(value, ",") {
					req.methods = append(req.methods, strings.TrimSpace(m))
				}
			}
		case "x-original-url", "x-original-uri", "x-rewrite-url", "x-forwarded-uri":
			req.clear = false
		case "upgrade":
			req.methods = append(req.methods, webSocket)
		}
	}
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		key, value, _ := strings.Cut(pair, "=")
		if key, _ = url.QueryUnescape(key); strings.EqualFold(key, "_method") {
			value, _ = url.QueryUnescape(value)
			req.methods = append(req.methods, value)
		}
	}
	return req
}

// pathOf returns the path as it will be sent.
func pathOf(r *http.Request) string {
	path, _, _ := strings.Cut(r.URL.RequestURI(), "?")
	return path
}

// segments splits and decodes a path. It reports false for one that servers
// resolve in different ways, instead of guessing which way this server has.
func segments(path string) (parts []string, ok bool) {
	path, ok = strings.CutPrefix(path, "/")
	if !ok {
		return nil, false
	}
	parts = strings.Split(path, "/")
	for i, raw := range parts {
		s, err := url.PathUnescape(raw)
		if err != nil || !utf8.ValidString(s) || strings.ContainsAny(s, `\;?#`) || strings.ContainsFunc(s, unicode.IsControl) || holdsEscape(s) {
			return nil, false
		}
		parts[i] = s
	}
	all := resplit(parts)
	for i, s := range all {
		if finalSlash := s == "" && i == len(all)-1; !finalSlash && strings.Trim(s, ". ") == "" {
			return nil, false
		}
	}
	return parts, true
}

// holdsEscape reports whether decoding s a second time would change it.
func holdsEscape(s string) bool {
	for _, rest := range strings.Split(s, "%")[1:] {
		if len(rest) >= 2 && (rest[0] == 'u' || strings.Trim(rest[:2], "0123456789abcdefABCDEF") == "") {
			return true
		}
	}
	return false
}

// resplit is a path as read by a server that decodes %2F before it splits.
func resplit(parts []string) []string { return strings.Split(strings.Join(parts, "/"), "/") }

// loosen is a path as read by a server that ignores letter case, a final
// slash, and dots and spaces at the end of a segment.
func loosen(parts []string) []string {
	parts = slices.Clone(parts)
	for i, s := range parts {
		parts[i] = strings.ToLower(strings.ToUpper(strings.TrimRight(s, ". ")))
	}
	return slices.DeleteFunc(parts, func(s string) bool { return s == "" })
}
