package egress

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"cordon/internal/hostrule"
)

// Secrets holds real values for the placeholders that a box has.
type Secrets interface {
	// Hosts returns the names, *.suffixes and addresses that have a secret bound.
	Hosts() []string
	// Bound reports whether connections to t must be opened.
	Bound(t hostrule.Target) bool
	// Inject swaps placeholders in req's headers. It is called only once
	// destination, SNI and Host agree, the path rules allow the request, and
	// the way out is verified TLS, or plain HTTP to a loopback address that the
	// user named. An error refuses the request, and the box reads its text.
	Inject(t hostrule.Target, req *http.Request) error
	// Scrub turns real values back into placeholders, holding back only a tail
	// that could begin one. Close flushes that, and does not close w.
	Scrub(w io.Writer) io.WriteCloser
	// ScrubString is Scrub for a whole string.
	ScrubString(s string) string
}

func (g *Gateway) bound(t hostrule.Target) bool { return g.secrets != nil && g.secrets.Bound(t) }

// injector is the transport to a bound host. It puts real values in, and sees
// to it that the response comes in a form that can be scrubbed.
type injector struct {
	g    *Gateway
	to   *origin
	next http.RoundTripper
}

func (in *injector) RoundTrip(req *http.Request) (*http.Response, error) {
	// In ranges, a value could be fetched a piece at a time.
	for _, name := range []string{"Range", "If-Range", "Request-Range", "Sec-Websocket-Extensions"} {
		req.Header.Del(name)
	}
	coding := "identity"
	if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
		coding = "gzip"
	}
	req.Header.Set("Accept-Encoding", coding)

	if in.to.scheme == "https" || in.to.local {
		if err := in.g.secrets.Inject(in.to.target, req); err != nil {
			return nil, in.g.refusef(in.to.target, "%s", strings.TrimSuffix(err.Error(), "."))
		}
	}
	resp, err := in.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if err := in.expose(resp); err != nil {
		_ = resp.Body.Close()
		line := fmt.Sprintf("cordon's gateway withheld a response that it cannot check for secrets: %v.", err)
		return nil, &statusError{http.StatusBadGateway, line}
	}
	return resp, nil
}

// expose undoes whatever would hide a value in resp from the scrubber.
func (in *injector) expose(resp *http.Response) error {
	resp.Header.Del("Accept-Ranges")
	switch resp.StatusCode {
	case http.StatusSwitchingProtocols:
		return scrubWebSocket(resp, in.g.secrets)
	case http.StatusPartialContent:
		return errors.New("it is a part of a body")
	}
	var decoder func(io.Reader) (io.ReadCloser, error)
	switch strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return nil
	case "gzip", "x-gzip":
		decoder = func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case "deflate":
		decoder = zlib.NewReader
	default:
		return errors.New("it has a content coding that was not asked for")
	}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	if resp.Body != http.NoBody {
		resp.Body = &decoded{ReadCloser: resp.Body, start: decoder}
	}
	return nil
}

// decoded starts its decoder on the first Read, since that waits for the body,
// and the response's header must not.
type decoded struct {
	io.ReadCloser
	start func(io.Reader) (io.ReadCloser, error)
	plain io.Reader
}

func (d *decoded) Read(p []byte) (int, error) {
	if d.plain == nil {
		plain, err := d.start(d.ReadCloser)
		if err != nil {
			return 0, err
		}
		d.plain = plain
	}
	return d.plain.Read(p)
}

// scrubber stands before all that the box is told of an exchange with a bound
// host: interim responses, headers, body, trailers, and errors that quote them.
type scrubber struct {
	http.ResponseWriter
	secrets Secrets
	body    io.WriteCloser
	head    bool
}

func newScrubber(w http.ResponseWriter, r *http.Request, secrets Secrets) *scrubber {
	return &scrubber{w, secrets, secrets.Scrub(w), r.Method == http.MethodHead}
}

func (s *scrubber) WriteHeader(status int) {
	scrubHeader(s.Header(), s.secrets)
	if !s.head {
		s.Header().Del("Content-Length") // a placeholder has a length of its own
	}
	s.ResponseWriter.WriteHeader(status)
}

func (s *scrubber) Write(p []byte) (int, error) { return s.body.Write(p) }

func (s *scrubber) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *scrubber) finish() {
	_ = s.body.Close() // it fails only if the box has gone
	scrubHeader(s.Header(), s.secrets)
}

func scrubHeader(h http.Header, secrets Secrets) {
	for name, values := range h {
		// net/http has changed the name's letter case.
		if lower := strings.ToLower(name); secrets.ScrubString(lower) != lower || secrets.ScrubString(name) != name {
			delete(h, name)
		}
		for i, value := range values {
			values[i] = secrets.ScrubString(value)
		}
	}
}
