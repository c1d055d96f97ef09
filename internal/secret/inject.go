package secret

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cordon/internal/hostrule"
)

const (
	maxHeaderValue = 16 << 10
	// maxPlaceholders keeps a small request from growing into a huge one.
	maxPlaceholders = 16
)

func checkHeaderValue(value string) error {
	switch {
	case value == "":
		return errors.New("it is empty")
	case len(value) > maxHeaderValue:
		return fmt.Errorf("it is over %d bytes long", maxHeaderValue)
	case strings.ContainsAny(value, "\r\n"):
		return errors.New("it holds a line break")
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return errors.New("it holds a control character")
	case value[0] == ' ' || value[len(value)-1] == ' ':
		// HTTP drops the space, and an echo of the rest would not be scrubbed.
		return errors.New("it starts or ends with a space")
	}
	return nil
}

// A field is one header value that holds placeholders.
type field struct {
	at     *string
	scheme string // "Basic ", if text was decoded from what follows that
	text   string
	spans  []span
}

// A claim is one placeholder's part in a request.
type claim struct {
	source *grant   // supplies the value; nil if the path is not one of its own
	limits []*grant // must all be live
	value  string
}

// Inject swaps the placeholders in req's headers that are bound to t, and
// records each use. Others stay as they are. An error refuses the request and
// is for the box to read; req is then unchanged.
func (v *Vault) Inject(t hostrule.Target, req *http.Request) error {
	grants := v.grantsTo(t)
	fields, placeholders, err := findPlaceholders(req.Header, grants)
	if err != nil || len(fields) == 0 {
		return err
	}
	if req.Method == http.MethodTrace {
		return errors.New("a secret is never put into a TRACE request, which asks for its echo")
	}
	claims := make([]*claim, len(placeholders))
	for i, placeholder := range placeholders {
		claims[i] = claimOn(placeholder, grants, req)
	}
	// Fetching a value may refresh a login, which an ended grant must not do.
	if err := v.admit(t, claims, false); err != nil {
		return err
	}
	for _, c := range claims {
		if c.value, err = c.source.Value(req.Context()); err == nil {
			v.learn(c.value, c.source.Placeholder)
			err = checkHeaderValue(c.value)
		}
		if err != nil {
			return fmt.Errorf("the secret %s cannot be used: %s", c.source.Name, v.Redact(err.Error()))
		}
	}
	if err := v.admit(t, claims, true); err != nil {
		return err
	}

	for _, f := range fields {
		for i, s := range f.spans {
			f.spans[i].with = claims[slices.Index(placeholders, s.with)].value
		}
		filled := replace(nil, []byte(f.text), f.spans)
		if f.scheme == "" {
			*f.at = string(filled)
			continue
		}
		encoded := base64.StdEncoding.EncodeToString(filled)
		v.learnBasic(encoded, base64.StdEncoding.EncodeToString([]byte(f.text)))
		*f.at = f.scheme + encoded
	}
	return nil
}

// findPlaceholders returns the fields that hold the placeholders of grants,
// and which ones those are. Each span's with is its placeholder.
func findPlaceholders(header http.Header, grants []*grant) (fields []field, found []string, err error) {
	var wanted forms
	for _, g := range grants {
		wanted = wanted.with(g.Placeholder, g.Placeholder)
	}
	count := 0
	for _, values := range header {
		for i, value := range values {
			f := field{at: &values[i], text: value, spans: wanted.find([]byte(value))}
			if scheme, rest, _ := strings.Cut(value, " "); len(f.spans) == 0 && strings.EqualFold(scheme, "Basic") {
				if decoded, err := base64.RawStdEncoding.DecodeString(strings.Trim(rest, " =")); err == nil {
					f.scheme, f.text, f.spans = scheme+" ", string(decoded), wanted.find(decoded)
				}
			}
			if count += len(f.spans); count > maxPlaceholders {
				return nil, nil, fmt.Errorf("a request may hold at most %d placeholders", maxPlaceholders)
			}
			for _, s := range f.spans {
				found = append(found, s.with)
			}
			if len(f.spans) > 0 {
				fields = append(fields, f)
			}
		}
	}
	slices.Sort(found)
	return fields, slices.Compact(found), nil
}

func claimOn(placeholder string, grants []*grant, req *http.Request) *claim {
	first := grants[slices.IndexFunc(grants, func(g *grant) bool { return g.Placeholder == placeholder })]
	var c claim
	for _, g := range grants {
		onPath := len(g.paths) == 0 || slices.ContainsFunc(g.paths, func(e hostrule.Endpoint) bool { return e.Covers(req) })
		if g.Name == first.Name && onPath {
			if c.limits = append(c.limits, g); c.source == nil && g.Placeholder == placeholder {
				c.source = g
			}
		}
	}
	if c.source == nil {
		c.limits = []*grant{first}
	}
	return &c
}

// admit checks every claim and, with charge, counts and records them all. One
// lock spans both, so no use is recorded after its revocation or past its count.
func (v *Vault) admit(t hostrule.Target, claims []*claim, charge bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, c := range claims {
		if c.source == nil {
			return v.refuse(t, c.limits[0], "is not granted for this method and path")
		}
		for _, g := range c.limits {
			if why := v.ended(g); why != "" {
				return v.refuse(t, g, why)
			}
		}
	}
	if !charge {
		return nil
	}
	var charged []*grant // two placeholders of one name share their limits
	for _, c := range claims {
		for _, g := range c.limits {
			if !slices.Contains(charged, g) {
				g.used++
				charged = append(charged, g)
			}
		}
		if v.record(Use{Name: c.source.Name, Target: t, Count: c.source.used}) != nil {
			return fmt.Errorf("the use of the secret %s could not be recorded", c.source.Name)
		}
	}
	return nil
}

func (v *Vault) refuse(t hostrule.Target, g *grant, why string) error {
	if !slices.Contains(g.refusals, why) && v.record(Use{Name: g.Name, Target: t, Count: g.used, Refused: why}) == nil {
		g.refusals = append(g.refusals, why)
	}
	return fmt.Errorf("the secret %s %s", g.Name, why)
}
