package egress

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/hostrule"
)

// Gate holds back whatever may have an effect outside the box, until a person
// has said yes to that very request or connection. It goes by the protocol
// alone, and so by nothing that a program says of itself.
type Gate struct {
	// Unasked names the hosts and requests that pass with no question.
	Unasked *hostrule.List
	// Spool is a private directory, for the bodies of the requests that wait.
	Spool string
	// Ask waits for the answer, and puts it in words.
	Ask func(ctx context.Context, subject, reason string) (allowed bool, why string)
}

// The gate's limits. docs/effects.md states them.
const (
	maxSpooled  = 512 << 20 // the bodies of all requests that wait
	maxShown    = 400       // bytes of a body in a question
	gatedSilent = 15 * time.Second
)

// gated reports whether anything that goes to t may need a yes.
func (g *Gateway) gated(t hostrule.Target) bool {
	return g.gate != nil && (!g.gate.Unasked.Check(t).Allowed || g.gate.Unasked.Narrowed(t))
}

// passGated opens a connection whose requests can be read, and asks about any
// other as a whole. The server hears nothing before a yes.
func (g *Gateway) passGated(box *boxConn, to *route) {
	t := to.target
	patience := gatedSilent // the client may wait for the server's greeting
	switch t.Port {
	case 80, 443:
		patience = idleTimeout
	case 21, 22, 25, 110, 143, 587, 3306: // as it does on these
		patience = firstWord
	}
	head, err := box.peekWithin(patience)
	if len(head) == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = box.Close()
		return
	}
	if startsHTTP(head) || startsTLS(head) && g.authority.covers(t.Host) && (g.bound(t) || !otherTLS(t.Port)) {
		g.open(box, to)
		return
	}
	if err := g.askConnection(box, t.String()); err != nil {
		box.turnAway(g.refusef(t, "%v", err))
		return
	}
	if g.bound(t) {
		g.openIfHTTP(box, to, true)
	} else if remote, err := g.connect(to); err != nil {
		box.turnAway(err)
	} else {
		g.tunnel(box, remote, t)
	}
}

// otherTLS reports whether a port is that of mail, a directory, a queue or a
// database over TLS, which the gateway cannot stand in for.
func otherTLS(port uint16) bool {
	return slices.Contains([]uint16{465, 636, 993, 995, 5432, 5671, 6380, 8883, 9093, 27017}, port)
}

// askConnection returns why a connection that cannot be read may not go on.
func (g *Gateway) askConnection(box *boxConn, place string) error {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	defer context.AfterFunc(box.cut, cancel)()
	defer box.watch(cancel)()
	if allowed, why := g.gate.Ask(ctx, "one connection to "+place, "cordon cannot read this connection, so a yes allows all that is sent on it"); !allowed {
		return errors.New("a connection that cannot be read may have an effect, and is not in approvals.unasked: " + why)
	}
	return nil
}

// holdRequest returns once r may be sent. If it had to be asked about, its body
// is then the very bytes of the question, and release frees them.
func (g *Gateway) holdRequest(r *http.Request, box *boxConn, to *origin) (release func(), err error) {
	t := to.target
	if !g.gated(t) || onlyReads(r) || g.gate.Unasked.CheckRequest(t, r).Allowed {
		return func() {}, nil
	}
	body, err := g.spool(r.Body)
	if err != nil {
		return nil, g.refusef(t, "the request's body cannot be held for a question: %v", err)
	}
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = io.NopCloser(io.NewSectionReader(body.file, 0, body.size)), body.size, nil, nil
	r.Header.Del("Expect")
	if isGit(r, "git-receive-pack") && string(body.start) == "0000" { // before a large push, git sends one of nothing
		return body.release, nil
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(box.cut, cancel)()
	allowed, why := g.gate.Ask(ctx, describeRequest(r, to, body), "it may push, publish, migrate, delete, deploy, pay or send")
	if allowed && g.dropped(t) {
		allowed, why = false, droppedReason
	}
	if !allowed {
		body.release()
		return nil, g.refusef(t, "a %.16s request may have an effect, and is not in approvals.unasked: %s", r.Method, why)
	}
	return body.release, nil
}

// onlyReads reports whether HTTP or git defines r to change nothing.
func onlyReads(r *http.Request) bool {
	safe, _ := hostrule.ParseEndpoint("GET,HEAD,OPTIONS /**")
	return safe.Covers(r) && r.ContentLength == 0 || isGit(r, "git-upload-pack")
}

func isGit(r *http.Request, service string) bool {
	at, _ := hostrule.ParseEndpoint("POST /**/" + service)
	return at.Covers(r) && r.URL.RawQuery == "" && slices.Equal(r.Header["Content-Type"], []string{"application/x-" + service + "-request"})
}

// heldBody is a request's body, in a file that has no name.
type heldBody struct {
	file    *os.File
	size    int64
	sum     []byte
	start   []byte
	release func()
}

func (g *Gateway) spool(from io.Reader) (*heldBody, error) {
	f, err := fsx.Unnamed(g.gate.Spool)
	if err != nil {
		return nil, errors.New("there is no room for it")
	}
	b := &heldBody{file: f}
	b.release = func() {
		_ = f.Close()
		g.spooled.Add(-b.size)
	}
	sum := sha256.New()
	for err == nil {
		var n int64
		n, err = io.CopyN(io.MultiWriter(f, sum), from, 64<<10)
		if b.size += n; g.spooled.Add(n) > maxSpooled {
			b.release()
			return nil, fmt.Errorf("past the limit of %d MiB", maxSpooled>>20)
		}
	}
	if !errors.Is(err, io.EOF) {
		b.release()
		return nil, errors.New("it broke off, or there is no room for it")
	}
	b.sum, b.start = sum.Sum(nil), make([]byte, min(b.size, 8<<10))
	_, _ = f.ReadAt(b.start, 0) // it is only shown; a file that cannot be read cannot be sent
	return b, nil
}

// describeRequest is the subject of a question.
func describeRequest(r *http.Request, to *origin, body *heldBody) string {
	s := r.Method + " " + to.scheme + "://" + to.target.String() + r.URL.RequestURI()
	if methods := hostrule.Methods(r); len(methods) > 1 {
		s += " as " + strings.Join(methods[1:], ",")
	}
	if body.size == 0 {
		return s
	}
	s += fmt.Sprintf(" with %d bytes, sha256 %x: ", body.size, body.sum)
	if refs := pushedRefs(body.start); isGit(r, "git-receive-pack") && refs != "" {
		return s + "git push of " + refs
	}
	if body.size > maxShown {
		return s + string(body.start[:maxShown]) + " [the rest is not shown]"
	}
	return s + string(body.start)
}

// pushedRefs puts the commands of a push in words. It is empty unless start
// holds them all.
func pushedRefs(start []byte) string {
	var refs []string
	for len(start) >= 4 {
		size, err := strconv.ParseUint(string(start[:4]), 16, 16)
		if err == nil && size == 0 {
			return strings.Join(refs, ", ")
		} else if err != nil || size < 4 || int(size) > len(start) {
			break
		}
		line, _, _ := bytes.Cut(start[4:size], []byte{0})
		switch f := strings.Fields(string(line)); {
		case len(f) == 2 && f[0] == "shallow":
		case len(f) != 3:
			return ""
		case strings.Trim(f[1], "0") == "":
			refs = append(refs, f[2]+" (deleted)")
		default:
			refs = append(refs, fmt.Sprintf("%s (%.12s to %.12s)", f[2], f[0], f[1]))
		}
		start = start[size:]
	}
	return ""
}

// covers reports whether the box would accept a's certificate for h.
func (a *Authority) covers(h hostrule.Host) bool {
	return a != nil && slices.ContainsFunc(a.hosts, func(spec string) bool {
		suffix, wild := strings.CutPrefix(spec, "*")
		return spec == h.String() || wild && strings.HasSuffix(h.String(), suffix)
	})
}
