package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"cordon/internal/hostrule"
)

// gatedRig answers every question in one way, and passes on its subject.
func gatedRig(t *testing.T, rules, server string, yes bool) (*rig, chan string) {
	asked, unasked := make(chan string, 1), new(hostrule.List)
	must(t, unasked.Allow("POST a.example/query"))
	must(t, unasked.Allow("free.example:5432"))
	gate := &Gate{Unasked: unasked, Spool: t.TempDir(), Ask: func(_ context.Context, subject, _ string) (bool, string) {
		asked <- subject
		return yes, "the user has spoken"
	}}
	return newRigWith(t, Config{Gate: gate}, rules, server), asked
}

func TestGateAsksAboutAllButReads(t *testing.T) {
	const fetch, push = "Content-Type: application/x-git-upload-pack-request\r\n", "Content-Type: application/x-git-receive-pack-request\r\n"
	server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	for _, c := range []struct{ request, header, body, subject string }{
		{"GET /x?a=1", "", "", ""},
		{"POST /query", "", "q", ""},
		{"POST /r.git/git-upload-pack", fetch, "want", ""},
		{"POST /r.git/git-receive-pack", push, "0000", ""},
		{"POST /pay?to=b", "", "5", "POST http://a.example:80/pay?to=b with 1 bytes, sha256 ef2d127d"},
		{"DELETE /db", "", "", "DELETE http://a.example:80/db"},
		{"GET /db", "X-HTTP-Method-Override: DELETE\r\n", "", "as DELETE"},
		{"GET /db?_method=delete", "", "", "as delete"},
		{"GET /db", "", "drop", ": drop"},
		{"GET /chat", "Connection: Upgrade\r\nUpgrade: websocket\r\n", "", "as WEBSOCKET"},
		{"POST /query/../pay", "", "", "/pay"},
		{"POST /pay/git-upload-pack", "", "5", ": 5"},
		{"POST /pay;/git-upload-pack", fetch, "5", ": 5"},
		{"POST /r.git/git-receive-pack", push, "0019aa 00 refs/heads/main0000", "git push of refs/heads/main (deleted)"},
	} {
		for yes, status := range map[bool]int{true: 200, false: 403} {
			r, asked := gatedRig(t, "a.example", server, yes)
			conn := r.client().connect("a.example:80")
			conn.want(200)
			conn.send("%s HTTP/1.1\r\nHost: a.example\r\n%sContent-Length: %d\r\n\r\n%s", c.request, c.header, len(c.body), c.body)
			if c.subject == "" {
				status = 200
			}
			if body := conn.body(status); status == 200 {
				equal(t, c.request, body, c.body)
			} else {
				r.wantOutside("a.example", "")
			}
			if c.subject != "" {
				contains(t, <-asked, c.subject)
			}
			equal(t, c.request+": more questions", len(asked), 0)
		}
	}
}

func TestGateAsksAboutWhatItCannotRead(t *testing.T) {
	server := serveTCP(t, echo)
	// TLS to a host that only * allows cannot be opened.
	for place, first := range map[string]string{"a.example:22": "SSH-2.0-x\r\n", "a.example:443": "\x16\x03\x01\x00\x00"} {
		r, asked := gatedRig(t, "*:*", server, false)
		conn := r.client().connect(place)
		conn.want(200)
		conn.send("%s", first).wantEnd()
		equal(t, "the question", <-asked, "one connection to "+place)
		r.wantOutside("a.example", "")
	}
	r, asked := gatedRig(t, "*:*", server, true)
	for i, place := range []string{"free.example:5432", "a.example:22"} {
		conn := r.client().connect(place)
		conn.want(200)
		wantNext(t, conn.send("SSH-2.0-x\r\n").in, "SSH-2.0-x\r\n")
		equal(t, "questions", len(asked), i)
	}
}

func TestGateAsksAboutAHostsSocket(t *testing.T) {
	server := serveTCP(t, echo)
	for yes, want := range map[bool]string{true: "hello", false: ""} {
		r, asked := gatedRig(t, "", "", yes)
		l := listen(t)
		go func() {
			_ = r.ForwardGated(l, "host socket", func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", server) })
		}()
		got, _ := io.ReadAll(io.LimitReader(connectTo(t, l.Addr().String()).send("hello").in, 5)) // a no may be a reset
		equal(t, "the echo", string(got), want)
		equal(t, "the question", <-asked, "one connection to host socket")
	}
}

func TestGateBoundsWhatWaits(t *testing.T) {
	r, _ := gatedRig(t, "a.example", "", true)
	r.spooled.Store(maxSpooled - 1)
	contains(t, r.client().send("POST http://a.example/ HTTP/1.1\r\nHost: a.example\r\nContent-Length: 2\r\n\r\nab").body(403), "past the limit")
	equal(t, "bytes held", r.spooled.Load(), maxSpooled-1)
}

func FuzzPushedRefs(f *testing.F) {
	f.Add([]byte("0019aa bb refs/heads/main0000"))
	f.Fuzz(func(t *testing.T, start []byte) {
		if refs := pushedRefs(start); refs != "" && !strings.Contains(string(start), "0000") {
			t.Errorf("%q has no end, and reads as %q", start, refs)
		}
	})
}
