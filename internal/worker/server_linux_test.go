package worker

import (
	"context"
	"crypto/tls"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// serving starts a worker that is asked for no box.
func serving(t *testing.T) (r Roster, address string) {
	state, ready, ended := t.TempDir(), make(chan string), make(chan error)
	c := Config{
		Host: view.Host{State: state}, Address: netip.MustParseAddrPort("127.0.0.1:0"), Policy: &policy.Policy{Backend: policy.Native},
		MaxBoxes: 1, MaxBoxesPerClient: 1, Lease: time.Minute, Keep: time.Hour, Log: func(string, ...any) {},
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- Serve(ctx, c, func(at netip.AddrPort, _ Key) { ready <- at.String() }) }()
	select {
	case address = <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		must(t, <-ended)
	})
	return RosterIn(state), address
}

func paired(t *testing.T, r Roster, address string) *Caller {
	b := BookIn(t.TempDir())
	code, _, err := r.Invite("", time.Hour)
	must(t, err)
	_, err = b.Pair(t.Context(), Pairing{Address: address}, code)
	must(t, err)
	c, err := b.Find("")
	must(t, err)
	return c
}

func refusedWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestALinkIsItsOwnClientsAndTheirNumberIsBounded(t *testing.T) {
	r, address := serving(t)
	owner, other := paired(t, r, address), paired(t, r, address)
	ask := func(c *Caller, route string, headers map[string]string) (Reply, error) {
		conn, reply, err := c.call(t.Context(), route, headers)
		if err == nil {
			_ = conn.Close()
		}
		return reply, err
	}
	opening := map[string]string{headerBox: "default", headerWire: strconv.Itoa(wire.Version)}
	var reply Reply
	var err error
	for range 1 + spareLinks {
		reply, err = ask(owner, routeOpen, opening)
		must(t, err)
	}
	_, err = ask(owner, routeOpen, opening)
	refusedWith(t, err, "17 links open")
	_, err = ask(other, routeOpen, opening)
	must(t, err)

	token := map[string]string{headerToken: reply.Token}
	_, err = ask(other, routeResume, token)
	refusedWith(t, err, "no longer knows this link")
	_, err = ask(owner, routeResume, token)
	must(t, err)

	opening[headerWire] = "0"
	_, err = ask(other, routeOpen, opening)
	refusedWith(t, err, "another version")
}

func TestALinkHasOneConnection(t *testing.T) {
	r, address := serving(t)
	c := paired(t, r, address)
	first, reply, err := c.call(t.Context(), routeOpen, map[string]string{headerBox: "default", headerWire: strconv.Itoa(wire.Version)})
	must(t, err)
	defer first.Close()
	second, _, err := c.call(t.Context(), routeResume, map[string]string{headerToken: reply.Token})
	must(t, err)
	defer second.Close()
	must(t, first.SetReadDeadline(time.Now().Add(20*time.Second))) // less than a hello may take
	_, err = io.ReadAll(first)
	must(t, err)
}

func TestGuessingCodesIsCutShort(t *testing.T) {
	r, address := serving(t)
	code, _, err := r.Invite("", time.Hour)
	must(t, err)
	b, guess := BookIn(t.TempDir()), Code{Key: code.Key}
	for range maxBadCodes {
		_, err = b.Pair(t.Context(), Pairing{Address: address}, guess)
		refusedWith(t, err, "has been used")
	}
	_, err = b.Pair(t.Context(), Pairing{Address: address}, code)
	refusedWith(t, err, "too many codes")
	if open, _ := r.Invitations(); len(open) != 1 {
		t.Error("the good code is spent")
	}
}

func TestOnlyTLS13WithAKeyGetsAnAnswer(t *testing.T) {
	r, address := serving(t)
	c := paired(t, r, address)
	for name, weaken := range map[string]func(*tls.Config){
		"":                                   func(*tls.Config) {},
		"TLS 1.2":                            func(config *tls.Config) { config.MinVersion, config.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
		"no key":                             func(config *tls.Config) { config.Certificates = nil },
		"a copy of the client's certificate": func(config *tls.Config) { config.Certificates[0].PrivateKey = seeded(9).private },
	} {
		config, err := c.id.tls()
		must(t, err)
		config.InsecureSkipVerify = true
		weaken(config)
		conn, err := tls.Dial("tcp", address, config)
		if err == nil {
			_, err = c.exchange(conn, routeStatus, nil)
			_ = conn.Close()
		}
		if (err == nil) != (name == "") {
			t.Errorf("with %q: %v", name, err)
		}
	}
}
