package telemetry

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/text"
)

const (
	tries          = 3
	requestTimeout = 10 * time.Second
	firstBackoff   = 500 * time.Millisecond
	maxHeaders     = 64 << 10
)

// post follows the rules of OTLP/HTTP on what is tried again, and when.
func (s Spool) post(ctx context.Context, events []Event, check func(string) error) error {
	header := http.Header{}
	if s.Headers != "" {
		err := check(s.Headers)
		if err == nil {
			header, err = readHeaders(s.Headers)
		}
		if err != nil {
			return err
		}
	}
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "cordon")
	body := encodeOTLP(events)
	for try := 1; ; try++ {
		wait, err := postOnce(ctx, s.Target, header, body)
		if wait < 0 || try == tries {
			return err
		}
		backoff := firstBackoff << (try - 1)
		select {
		case <-time.After(max(wait, backoff+rand.N(backoff))):
		case <-ctx.Done():
			return err
		}
	}
}

// postOnce returns the least time to wait for another try, or -1 for none.
func postOnce(ctx context.Context, url string, header http.Header, body []byte) (wait time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return -1, err
	}
	request.Header = header
	// A redirect would take the headers and the events where nobody has sent them.
	client := http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		after := response.Header.Get("Retry-After")
		if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
			wait = time.Duration(seconds) * time.Second
		} else if at, err := http.ParseTime(after); err == nil {
			wait = max(time.Until(at), 0)
		}
		return wait, fmt.Errorf("the endpoint answered %d", code)
	default:
		if code/100 != 2 {
			return -1, fmt.Errorf("the endpoint answered %d, and %w", code, errRejected)
		}
	}
	return -1, nil
}

func readHeaders(path string) (http.Header, error) {
	data, err := fsx.ReadRegular(path, fsx.Follow, maxHeaders)
	if err != nil {
		return nil, err
	}
	header, err := parseHeaders(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return header, nil
}

// parseHeaders names a bad line by its number alone, as it may hold a key.
func parseHeaders(data []byte) (http.Header, error) {
	header := http.Header{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text.UTF8(data))), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/;<=>?@[\]{}`, r) }
		if !found || name == "" || strings.ContainsFunc(name, notToken) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fmt.Errorf("line %d is not Name: value, in ASCII", i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}
