package egress

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"cordon/internal/secret"
)

const (
	realKey     = "real-key-0123456789"
	placeholder = "placeholder-of-another-length"
	auth        = "Authorization: " + placeholder
)

func vault(t testing.TB, binding string) *secret.Vault {
	v := secret.NewVault(func(secret.Use) error { return nil })
	b, err := secret.ParseBinding("KEY@" + binding)
	must(t, err)
	_, err = v.Add(secret.Grant{Binding: b, Placeholder: placeholder, Value: func(context.Context) (string, error) { return realKey, nil }})
	must(t, err)
	return v
}

func sayIfReal(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprint(w, r.Header.Get("Authorization") == realKey)
}

func TestValueGoesOnlyToItsHost(t *testing.T) {
	s := serveTLS(t, true, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "https://b.example.com/", http.StatusFound)
		}
		sayIfReal(w, r)
	})
	r := newTLSRig(t, "*.example.com !PUT+*.example.com", vault(t, "a.example.com,uses=2"), s)
	b := r.browser(true)
	for _, c := range [][3]string{
		{"GET https://b.example.com/", "X: y", "200 OKfalse"},
		{"GET https://b.example.com/", "Host: a.example.com", "403"},
		{"GET https://a.example.com/", "Host: b.example.com", "403"},
		{"PUT https://a.example.com/", "X: y", "403"},
		{"GET https://a.example.com/", "X: y", "200 OKtrue"},
		{"GET https://a.example.com/away", "X: y", "302"},
		{"GET https://a.example.com/", "X: y", "403 ForbiddenBlocked by cordon's network policy: a.example.com:443: the secret KEY is used up"},
	} {
		resp, body := fetch(t, b, c[0], auth, c[1])
		contains(t, resp.Status+body, c[2])
	}

	untrusted := newRigWith(t, Config{Secrets: vault(t, "example.com")}, "example.com", serveTLS(t, true, func(http.ResponseWriter, *http.Request) {
		t.Error("a server that was not verified got a request")
	}).Listener.Addr().String())
	resp, body := fetch(t, untrusted.browser(false), "GET https://example.com/", auth)
	contains(t, resp.Status+body, "502", "--upstream-ca")
}

func TestPlainHTTPGetsTheValueOnlyOnNamedLoopback(t *testing.T) {
	server := serveHTTP(t, sayIfReal)
	for _, c := range []struct{ rules, resolves, want string }{
		{"a.example:81 a.example=127.0.0.1", "", "true"},
		{"a.example:81 a.example=10.0.0.1", "", "false"},
		{"a.example:81", publicAddr, "false"},
		{"a.example:81 127.0.0.1:81", "127.0.0.1", "false"},
	} {
		r := newRigWith(t, Config{Secrets: vault(t, "a.example")}, c.rules, server, func(r *rig) { r.names["a.example"] = c.resolves })
		const rest = " HTTP/1.1\r\nHost: a.example:81\r\n" + auth + "\r\n\r\n"
		equal(t, c.rules, r.client().send("GET http://a.example:81/"+rest).body(200), c.want)
		equal(t, c.rules, r.byName("a.example", "81").send("GET /"+rest).body(200), c.want)
	}
}

func TestLocalhostNamesABoundLoopbackPort(t *testing.T) {
	r := newRigWith(t, Config{Secrets: vault(t, "127.0.0.1:81")}, "127.0.0.1:81", serveHTTP(t, sayIfReal))
	const request = "GET / HTTP/1.1\r\nHost: localhost:%d\r\n" + auth + "\r\n\r\n"
	c := r.direct("127.0.0.1:81")
	equal(t, "the server got the value", c.send(request, 81).body(200), "true")
	c.send(request, 82).want(403)
}

func TestBoundHostStillServesOtherProtocols(t *testing.T) {
	r := newRigWith(t, Config{Secrets: vault(t, "a.example")}, "a.example:*", serveTCP(t, greet))
	wantNext(t, r.byName("a.example", "22").send("SSH-2.0-x\r\n").in, "220 hello\r\nSSH-2.0-x\r\n")
	wantNext(t, r.byName("a.example", "5432").send("\x00\x00\x00\x08").in, "220 hello\r\n\x00\x00\x00\x08")
	c := r.byName("a.example", "25")
	wantNext(t, c.in, "220 hello\r\n")
	wantNext(t, c.send("ping").in, "ping")
}

func TestLateClientIsStillOpened(t *testing.T) {
	accepted := make(chan struct{}, 1)
	r := newRigWith(t, Config{Secrets: vault(t, "a.example")}, "a.example:*", serveTCP(t, func(c *net.TCPConn) {
		accepted <- struct{}{}
		echo(c)
	}))
	c := r.byName("a.example", "81")
	<-accepted
	contains(t, c.send("ODD / HTTP/1.1\r\nHost: b.example\r\n\r\n").body(403), "Host header")
}

func reflectKey(w http.ResponseWriter, r *http.Request) {
	key := r.Header.Get("Authorization")
	flush := http.NewResponseController(w).Flush
	switch r.URL.Path {
	case "/headers":
		w.Header().Set("Location", "/?"+key)
		w.Header().Set("X-"+key, "1")
		w.Header().Set("Trailer", "Told")
		_, _ = io.WriteString(w, key)
		w.Header().Set("Told", key)
		w.Header().Set(http.TrailerPrefix+"Untold", key)
	case "/bytes":
		for i := range key {
			_, _ = io.WriteString(w, key[i:i+1])
			_ = flush()
		}
	case "/range":
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(key))
	case "/gzip", "/deflate":
		w.Header().Set("Content-Encoding", r.URL.Path[1:])
		var z io.WriteCloser = gzip.NewWriter(w)
		if r.URL.Path == "/deflate" {
			z = zlib.NewWriter(w)
		}
		_, _ = io.WriteString(z, key)
		_ = z.Close()
	case "/br":
		w.Header().Set("Content-Encoding", "br")
	case "/part":
		w.WriteHeader(http.StatusPartialContent)
	case "/coding":
		_, _ = io.WriteString(w, r.Header.Get("Accept-Encoding"))
	}
}

func TestResponsesAreScrubbed(t *testing.T) {
	eachVersion(t, func(t *testing.T, near, far bool) {
		b := newTLSRig(t, "example.com", vault(t, "example.com"), serveTLS(t, far, reflectKey)).browser(near)
		for _, path := range []string{"headers", "bytes", "range", "gzip", "deflate"} {
			resp, body := fetch(t, b, "GET https://example.com/"+path, auth, "Range: bytes=0-4")
			equal(t, path, resp.Header.Get("Content-Encoding")+body, placeholder)
			if all := fmt.Sprint(resp.Header, resp.Trailer); strings.Contains(strings.ToLower(all), realKey) {
				t.Errorf("%s: %s", path, all)
			}
			if path == "headers" {
				equal(t, "fields", []string{resp.Header.Get("Location"), resp.Trailer.Get("Told")}, []string{"/?" + placeholder, placeholder})
			}
		}
		for _, path := range []string{"br", "part"} {
			resp, body := fetch(t, b, "GET https://example.com/"+path, auth)
			contains(t, resp.Status+body, "502", "cannot check for secrets")
		}
		_, body := fetch(t, b, "GET https://example.com/coding", "Accept-Encoding: br, gzip, zstd")
		equal(t, "codings asked for", body, "gzip")
		resp, _ := fetch(t, b, "HEAD https://example.com/range", auth)
		equal(t, "length of a HEAD", resp.ContentLength, int64(len(realKey)))
	})
}

// rawReply returns all that the box reads when a bound server answers so.
func rawReply(t *testing.T, headers, reply string) string {
	r := newRigWith(t, Config{Secrets: vault(t, "a.example")}, "a.example a.example=127.0.0.1", serveTCP(t, func(c *net.TCPConn) {
		if req, err := http.ReadRequest(bufio.NewReader(c)); err == nil && req.Header["Sec-Websocket-Extensions"] == nil {
			_, _ = io.WriteString(c, reply)
		}
	}))
	c := r.client().send("GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\n%s\r\n%s\r\n\r\n", auth, headers)
	must(t, c.CloseWrite())
	data, _ := io.ReadAll(c.in)
	return string(data)
}

func TestOddResponsesAreScrubbed(t *testing.T) {
	const websocket = "Connection: Upgrade\r\nUpgrade: websocket"
	for _, c := range [][3]string{
		{"X: y", "HTTP/1.1 103 Early\r\nLink: KEY\r\n\r\nHTTP/1.1 200 KEY\r\n\r\n", "Link: " + placeholder},
		{"X: y", "KEY\r\n\r\n", "502"},
		{"X: y", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut " + realKey[:15], "cut "},
		{websocket + "\r\nSec-WebSocket-Extensions: permessage-deflate", "HTTP/1.1 101 KEY\r\nX: KEY\r\n" + websocket + "\r\n\r\n\x81\x13KEY", "\x81\x1d" + placeholder},
		{websocket, "HTTP/1.1 101 OK\r\nSec-WebSocket-Extensions: permessage-deflate\r\n" + websocket + "\r\n\r\n", "502"},
		{"Connection: Upgrade\r\nUpgrade: h2c", "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\nKEY", "502"},
	} {
		got := rawReply(t, c[0], strings.ReplaceAll(c[1], "KEY", realKey))
		if contains(t, got, c[2]); strings.Contains(got, realKey[:10]) {
			t.Errorf("the box read %q", got)
		}
	}
}

func TestCompressedStreamIsNotBuffered(t *testing.T) {
	next := make(chan string)
	r := newTLSRig(t, "example.com", vault(t, "example.com"), serveTLS(t, true, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z, flush := gzip.NewWriter(w), http.NewResponseController(w).Flush
		_ = flush()
		for event := range next {
			_, _ = io.WriteString(z, event)
			_, _ = z.Flush(), flush()
		}
	}))
	defer close(next)
	body := r.opened("example.com").send("GET / HTTP/1.1\r\nHost: example.com\r\n\r\n").want(200).body
	for _, event := range []string{"data: 1\n\n", "data: 2\n\n"} {
		next <- event
		wantNext(t, body, event)
	}
}

func TestWebSocketOverOpenedTLS(t *testing.T) {
	c := newTLSRig(t, "GET,WEBSOCKET+example.com", vault(t, "example.com"), serveTLS(t, true, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x13%s", r.Header.Get("Authorization"))
		_, _ = io.Copy(conn, conn)
	})).opened("example.com")
	c.send("GET / HTTP/1.1\r\nHost: example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n%s\r\n\r\n", auth).want(101)
	wantNext(t, c.in, "\x81\x1d"+placeholder)
	wantNext(t, c.send("\x81\x04ping").in, "\x81\x04ping")
}

func scrubFrames(t testing.TB, stream []byte) ([]byte, error) {
	v := secret.NewVault(nil)
	b, err := secret.ParseBinding("KEY@a.example")
	must(t, err)
	made, err := v.Bind(b, realKey)
	must(t, err)
	out, err := io.ReadAll(&frameScrubber{in: bufio.NewReader(bytes.NewReader(stream)), secrets: v})
	return bytes.ReplaceAll(out, []byte(made), bytes.Repeat([]byte("#"), len(made))), err
}

// messages joins frames, and spells each message as its opcode and payload.
func messages(t testing.TB, stream []byte) (list []string) {
	f, message := frameScrubber{in: bufio.NewReader(bytes.NewReader(stream))}, ""
	for {
		first, size, err := f.readHeader()
		if err != nil {
			equal(t, "the end", err, io.EOF)
			return list
		}
		payload := readAll(t, io.LimitReader(f.in, int64(size)))
		if first&frameOpcode != 0 {
			payload = fmt.Sprint(first&frameOpcode, " ", payload)
		}
		if first&frameIsControl != 0 {
			list = append(list, payload)
		} else if message += payload; first&frameFinal != 0 {
			list, message = append(list, message), ""
		}
	}
}

func TestFramesAreScrubbed(t *testing.T) {
	long := strings.Repeat("x", 2*maxFragment-5)
	out, err := scrubFrames(t, []byte("\x01\x05"+realKey[:5]+"\x89\x13"+realKey+"\x00\x00\x80\x0e"+realKey[5:]+
		"\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x0e"+long+realKey+"\x81\x00\x81\x04real"))
	must(t, err)
	hidden := strings.Repeat("#", len("cordon_placeholder_")+26)
	equal(t, "messages", messages(t, out), []string{"9 " + hidden, "1 " + hidden, "2 " + long + hidden, "1 ", "1 real"})

	for _, bad := range []string{"\xc1\x00", "\x81\x80abcd", "\x80\x00", "\x01\x00\x01\x00", "\x89\x7e\x01\x00"} {
		_, err := scrubFrames(t, []byte(bad))
		equal(t, fmt.Sprintf("%q", bad), err, errBadFrame)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x01\x05" + realKey[:5] + "\x89\x00\x80\x0e" + realKey[5:] + "\x82\x7e\x00\x13" + realKey))
	f.Fuzz(func(t *testing.T, stream []byte) {
		out, _ := scrubFrames(t, stream)
		for _, m := range messages(t, out) {
			if strings.Contains(m, realKey) {
				t.Fatalf("the box read %q", m)
			}
		}
	})
}
