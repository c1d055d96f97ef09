package boxed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"cordon/internal/agent/tool/robots"
	"cordon/internal/text"
)

const (
	maxPage            = 2 << 20
	maxRobotsRedirects = 5
	// gatewayRefusal starts the body of the gateway's own 403.
	gatewayRefusal = "Blocked by cordon's"
)

// page is a response that has been read.
type page struct {
	status   int
	header   http.Header
	body     []byte
	cut      bool
	redirect *url.URL
}

// get asks for one URL. The box has no way out but the gateway, which judges each request.
func (r Request) get(ctx context.Context) (Reply, []byte, error) {
	u, err := url.Parse(r.Path)
	if err != nil {
		return Reply{}, nil, err
	}
	p, err := download(ctx, u, r.Headers, maxPage)
	if err != nil {
		return Reply{}, nil, err
	}
	if p.redirect != nil {
		return Reply{Moved: p.redirect.String()}, nil, nil
	}
	body, err := p.readable(u, r.Raw)
	return Reply{Status: p.status, Cut: p.cut || len(body) > MaxFile}, body[:min(len(body), MaxFile)], err
}

func download(ctx context.Context, u *url.URL, headers [][2]string, most int) (p page, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return p, err
	}
	for _, h := range headers {
		req.Header.Add(h[0], h[1])
	}
	req.Header.Set("User-Agent", robots.ProductToken)
	resp, err := transport().RoundTrip(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	p.status, p.header = resp.StatusCode, resp.Header
	switch p.status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if p.redirect, err = resp.Location(); err != nil {
			return p, fmt.Errorf("it redirects to no valid URL: %w", err)
		}
		return p, nil
	}
	p.body, err = io.ReadAll(io.LimitReader(resp.Body, int64(most)+1))
	p.body, p.cut = p.body[:min(len(p.body), most)], len(p.body) > most
	if p.refused() {
		err = fmt.Errorf("%.1000s", bytes.TrimSpace(p.body))
	}
	return p, err
}

// robots follows RFC 9309: a site without a robots.txt has no rules, and one whose
// robots.txt cannot be reached is not to be asked for anything.
func (r Request) robots(ctx context.Context) (Reply, []byte, error) {
	at, err := url.Parse(r.Path)
	if err != nil {
		return Reply{}, nil, err
	}
	for range maxRobotsRedirects + 1 {
		p, err := download(ctx, at, nil, robots.MaxSize)
		if p.cut { // half a rule would mean something else
			p.body = p.body[:bytes.LastIndexAny(p.body, "\r\n")+1]
		}
		switch {
		case err != nil && p.refused() && bytes.Contains(p.body, []byte(": GET "+at.EscapedPath()+" is ")):
			return Reply{Unread: true}, nil, nil
		case err != nil:
			return Reply{}, nil, fmt.Errorf("nothing was fetched, since %s could not be read: %w", r.Path, err)
		case p.redirect != nil:
			at = p.redirect
		case p.status >= http.StatusInternalServerError:
			return Reply{}, nil, fmt.Errorf("nothing was fetched, since %s answers %d: %.300s", r.Path, p.status, bytes.TrimSpace(p.body))
		case p.status < http.StatusMultipleChoices:
			return Reply{}, p.body, nil
		default:
			return Reply{}, nil, nil
		}
	}
	return Reply{}, nil, nil
}

// refused reports whether the page is the gateway's own.
func (p page) refused() bool {
	return p.status == http.StatusForbidden && bytes.HasPrefix(p.body, []byte(gatewayRefusal))
}

// transport passes on the gateway's reason for refusing a tunnel.
func transport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableKeepAlives: true,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
			if resp.StatusCode == http.StatusOK {
				return nil
			}
			why, _ := io.ReadAll(io.LimitReader(resp.Body, 1000)) // the status will do without
			return errors.New(cmp.Or(strings.TrimSpace(string(why)), resp.Status))
		},
	}
}

func (p page) readable(base *url.URL, raw bool) ([]byte, error) {
	kind, params, err := mime.ParseMediaType(p.header.Get("Content-Type"))
	if err != nil {
		kind, _, _ = strings.Cut(http.DetectContentType(p.body), ";")
	}
	body := text.UTF8(p.body)
	major, _, _ := strings.Cut(kind, "/")
	if IsBinary(body) || kind == "application/pdf" || !utf8.Valid(body) && (major == "image" || major == "audio" || major == "video") {
		return nil, errors.New("the page is not text but " + kind + "; download it with a command")
	}
	if charset := strings.ToLower(params["charset"]); !utf8.Valid(body) && (charset == "iso-8859-1" || charset == "windows-1252") {
		var decoded []byte
		for _, c := range body {
			decoded = utf8.AppendRune(decoded, rune(c))
		}
		body = decoded
	}
	if !raw && (kind == "text/html" || kind == "application/xhtml+xml") {
		body = htmlText(string(body), base)
	}
	return body, nil
}
