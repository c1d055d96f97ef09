package sshagent

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cordon/internal/sshagent/sshtest"
)

// exchange is the two requests of a login, for a test to alter.
type exchange struct {
	bind bindRequest
	auth userAuth
	// binds is how often bind is sent.
	binds int
}

func newExchange(t testing.TB, host ssh.Signer) exchange {
	id := bytes.Repeat([]byte{7}, 32)
	signature, err := host.Sign(rand.Reader, id)
	must(t, err)
	return exchange{
		bind:  bindRequest{Extension: sessionBind, HostKey: host.PublicKey().Marshal(), SessionID: id, Signature: ssh.Marshal(signature)},
		auth:  userAuth{id, msgUserAuth, "git", "ssh-connection", "publickey", true, ssh.KeyAlgoED25519, host.PublicKey().Marshal(), nil},
		binds: 1,
	}
}

func (e exchange) sign() []byte {
	return ssh.Marshal(signRequest{Key: e.bind.HostKey, Data: ssh.Marshal(e.auth)})
}

func TestWhatIsSigned(t *testing.T) {
	host, other := sshtest.NewKey(t), sshtest.NewKey(t)
	config := configFor(t, sshtest.Line("git.test", host.PublicKey()), "git.test:22")
	boundTo := func(key ssh.Signer) func(*exchange) {
		return func(e *exchange) {
			e.auth.Method, e.auth.Rest = hostBound, ssh.Marshal(struct{ Key []byte }{key.PublicKey().Marshal()})
		}
	}
	for i, c := range []struct {
		refused string
		alter   func(*exchange)
	}{
		{"", func(*exchange) {}},
		{"", boundTo(host)},
		{"not that of the session", boundTo(other)},
		{"not that of the session", func(e *exchange) { e.auth.SessionID = make([]byte, 32) }},
		{"not that of the session", func(e *exchange) { e.auth.Rest = []byte{0} }},
		{"not that of the session", func(e *exchange) { e.auth.Method = "hostbased" }},
		{"did not say which server", func(e *exchange) { e.binds = 0 }},
		{"did not say which server", func(e *exchange) { e.bind.Extension = "query" }},
		{"not forwarded", func(e *exchange) { e.binds = 2 }},
		{"not forwarded", func(e *exchange) { e.bind.Forwarding = true }},
		{"has not signed", func(e *exchange) { e.bind.Signature = newExchange(t, other).bind.Signature }},
		{"has not signed", func(e *exchange) { e.bind.SessionID, e.auth.SessionID = make([]byte, 32), make([]byte, 32) }},
		{"only logins", func(e *exchange) { e.auth.Service = "other" }},
		{"only logins", func(e *exchange) { e.auth.Message++ }},
		{"only logins", func(e *exchange) { e.auth.Key = other.PublicKey().Marshal() }},
		{"only logins", func(e *exchange) { e.auth.User = strings.Repeat("u", maxUser+1) }},
	} {
		var got Signature
		config.Record = func(s Signature) error {
			got = s
			return nil
		}
		e, client := newExchange(t, host), client{proxy: &proxy{Config: config}}
		c.alter(&e)
		for range e.binds {
			client.admit(ssh.Marshal(e.bind))
		}
		if signed := client.admit(e.sign()); signed != (c.refused == "") || got.Key == "" || !strings.Contains(got.Refused, c.refused) {
			t.Errorf("case %d: signed is %v, and it recorded %+v", i, signed, got)
		}
	}
}

func TestTheLogIsBounded(t *testing.T) {
	records, signed := 0, 0
	p := proxy{Config: Config{Record: func(Signature) error {
		records++
		return nil
	}}}
	for range maxSignatures + 10 {
		if p.record(Signature{}) {
			signed++
		}
	}
	if signed != maxSignatures || records != maxSignatures+1 {
		t.Errorf("%d signed, %d recorded", signed, records)
	}
	for i := range 2 * maxRefusals {
		p.record(Signature{User: fmt.Sprint(i), Refused: "no"})
	}
	if records != maxSignatures+maxRefusals {
		t.Errorf("%d recorded", records)
	}
}

func FuzzRequests(f *testing.F) {
	// Each fuzzing process makes a host key of its own, which no input can have.
	config := configFor(f, sshtest.Line("git.test", sshtest.NewKey(f).PublicKey()), "git.test:22")
	config.Record = func(Signature) error { return nil }
	e := newExchange(f, sshtest.NewKey(f))
	f.Add(ssh.Marshal(e.bind)[1:], e.sign())
	f.Fuzz(func(t *testing.T, bind, next []byte) {
		c := client{proxy: &proxy{Config: config}}
		c.admit(append([]byte{msgExtension}, bind...))
		if len(next) > 0 && c.admit(next) && next[0] != msgList && next[0] != msgExtension {
			t.Fatal("it is passed on")
		}
	})
}
