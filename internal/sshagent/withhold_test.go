package sshagent

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cordon/internal/sshagent/sshtest"
)

func TestAWithheldKeySignsNoLogin(t *testing.T) {
	host, user := sshtest.NewKey(t), sshtest.NewKey(t)
	cert := &ssh.Certificate{Key: user.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"git"}}
	must(t, cert.SignCert(rand.Reader, host))
	for name, c := range map[string]struct {
		asked, withheld ssh.PublicKey
		err             error
		signed          bool
	}{
		"another key":     {user.PublicKey(), host.PublicKey(), nil, true},
		"the key":         {user.PublicKey(), user.PublicKey(), nil, false},
		"its certificate": {cert, user.PublicKey(), nil, false},
		"no list":         {user.PublicKey(), host.PublicKey(), errors.New("unreadable"), false},
	} {
		config := configFor(t, sshtest.Line("git.test", host.PublicKey()), "git.test:22")
		config.Withheld = func() ([]ssh.PublicKey, error) { return []ssh.PublicKey{c.withheld}, c.err }
		e, box := newExchange(t, host), client{proxy: &proxy{Config: config}}
		e.auth.Key = c.asked.Marshal()
		box.bind(e.bind)
		s := box.judge(signRequest{Key: e.auth.Key, Data: ssh.Marshal(e.auth)})
		if c.signed != (s.Refused == "") || !c.signed && !strings.Contains(s.Refused, "never lent") {
			t.Errorf("%s: %+v", name, s)
		}
	}
}
