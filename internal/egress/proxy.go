package egress

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
)

// proxyListener is the way in for clients that honour the proxy variables.
type proxyListener struct {
	net.Listener
	g *Gateway
}

func (l proxyListener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if box := l.g.take(c); box != nil {
			return &http1Conn{Conn: box, box: box}, nil
		}
	}
}

// proxyURL answers a request for an absolute URL.
func (s *web) proxyURL(w http.ResponseWriter, r *http.Request, box *boxConn, defaultPort uint16) error {
	t, err := s.g.parseTarget(r.URL.Host, defaultPort)
	if err != nil {
		return err
	}
	to, err := s.g.admit(r.Context(), box, t, r.URL.Scheme)
	if err != nil {
		return err
	}
	return s.exchange(w, r, box, &origin{to, r.URL.Scheme})
}

// proxyConnect answers CONNECT.
func (s *web) proxyConnect(w http.ResponseWriter, r *http.Request, box *boxConn) error {
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	// A client may send its first bytes without waiting for the answer.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	box.head = slices.Clone(early)
	// Returning lets go of the request and net/http's buffers, which would
	// otherwise last as long as the tunnel.
	go func(authority string) {
		t, err := s.g.parseTarget(authority, 0)
		if err == nil {
			err = s.g.pass(box, t, func() { _, _ = io.WriteString(box, "HTTP/1.1 200 Connection established\r\n\r\n") })
		}
		if err != nil {
			status, line := explain(err)
			writeFailure(box, status, line)
			_ = box.Close()
		}
	}(r.RequestURI)
	return nil
}

// statusError is an answer of the gateway's own that is not a matter of policy.
type statusError struct {
	status int
	line   string
}

func (e *statusError) Error() string { return e.line }

// explain returns the status and the line that tell the box of err.
func explain(err error) (int, string) {
	if refusal, ok := errors.AsType[*policyError](err); ok {
		return http.StatusForbidden, refusal.Error()
	}
	if own, ok := errors.AsType[*statusError](err); ok {
		return own.status, own.line
	}
	line := fmt.Sprintf("cordon allows this host but could not reach it: %s.", causeOf(err))
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		line += " The user can trust another authority with: cordon run --upstream-ca FILE"
	}
	return http.StatusBadGateway, line
}

// causeOf spells a failure to reach a host, without the addresses.
func causeOf(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return printable(err.Error())
}

// writeFailure answers on a bare connection with one line of ASCII. The line
// is also the reason phrase, since clients drop the body of a failed CONNECT
// and many show the phrase.
func writeFailure(c net.Conn, status int, line string) {
	_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		status, line, len(line)+1, line)
}
