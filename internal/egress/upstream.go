package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/hostrule"
)

// Proxy is the user's own proxy, as the usual variables give it. The zero
// Proxy is none. No error shows the box its address or its credentials.
type Proxy struct {
	HTTP, HTTPS, NoProxy string
}

// ProxyFrom reads the proxy variables. As in curl, lower case comes first.
func ProxyFrom(getenv func(string) string) Proxy {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToUpper(name))))
	}
	return Proxy{HTTP: get("http_proxy"), HTTPS: get("https_proxy"), NoProxy: get("no_proxy")}
}

// Choose returns the proxy for t, with a port, or nil if t is to be dialled.
func (p Proxy) Choose(t hostrule.Target, scheme string) (*url.URL, error) {
	value := p.HTTPS
	if scheme == "http" {
		value = p.HTTP
	}
	if value == "" {
		return nil, nil
	}
	// The library only applies NO_PROXY. It would take a proxy that it cannot
	// read for none, and so go round it.
	bypass := httpproxy.Config{HTTPSProxy: "http://proxy", NoProxy: p.NoProxy}
	if u, err := bypass.ProxyFunc()(&url.URL{Scheme: "https", Host: t.String()}); u == nil {
		return nil, err
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the user's %s_PROXY is not an http:// or https:// URL", strings.ToUpper(scheme))
	}
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return u, nil
}

// dialProxy connects to the user's proxy. The user named it, so its address is
// not checked.
func (g *Gateway) dialProxy(ctx context.Context, proxy *url.URL) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if proxy.Scheme == "https" {
		conn, err = (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{RootCAs: g.web().roots()}}).DialContext(ctx, "tcp", proxy.Host)
	} else {
		conn, err = dialer.DialContext(ctx, "tcp", proxy.Host)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, errors.New("the certificate of the user's proxy is not trusted; see --upstream-ca")
	}
	if err != nil {
		return nil, errors.New("the user's proxy does not answer")
	}
	return conn, nil
}

// connectThrough asks the proxy for a tunnel. It gives the name and not an
// address, since proxies apply their own rules by name.
func (g *Gateway) connectThrough(ctx context.Context, proxy *url.URL, t hostrule.Target) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	request := fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", t)
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		request += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n"
	}
	inTime := context.AfterFunc(ctx, func() { _ = conn.Close() })
	status, err := askProxy(conn, request+"\r\n")
	switch {
	case !inTime() || err != nil:
		err = errors.New("the user's proxy gave no valid answer")
	case status/100 != 2:
		err = fmt.Errorf("the user's proxy answered %d %s", status, http.StatusText(status))
	default:
		return conn, nil
	}
	_ = conn.Close()
	return nil, err
}

// askProxy reads the answer a byte at a time, since the server's first words
// may come right behind it.
func askProxy(conn net.Conn, request string) (status int, err error) {
	if _, err := io.WriteString(conn, request); err != nil {
		return 0, err
	}
	var header []byte
	for b := make([]byte, 1); !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")); {
		if len(header) == maxHeaderBytes {
			return 0, errors.New("the header is too long")
		}
		if _, err := io.ReadFull(conn, b); err != nil {
			return 0, err
		}
		header = append(header, b[0])
	}
	resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(header)), nil)
	if err != nil {
		return 0, err
	}
	_ = resp.Body.Close()
	return resp.StatusCode, nil
}
