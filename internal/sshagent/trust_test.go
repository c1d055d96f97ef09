package sshagent

import (
	"crypto/rand"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"cordon/internal/sshagent/sshtest"
)

func certify(t *testing.T, authority, host ssh.Signer, alter func(*ssh.Certificate), names ...string) *ssh.Certificate {
	cert := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: names, ValidBefore: ssh.CertTimeInfinity}
	if alter != nil {
		alter(cert)
	}
	must(t, cert.SignCert(rand.Reader, authority))
	return cert
}

func TestWhoseKeyItIs(t *testing.T) {
	host, authority := sshtest.NewKey(t), sshtest.NewKey(t)
	key := host.PublicKey()
	line := func(hosts string) string { return sshtest.Line(hosts, key) }
	trusted := sshtest.Line("@cert-authority *.corp.test,[*.corp.test]:*,!bad.corp.test", authority.PublicKey())
	cert := certify(t, authority, host, nil, "a.corp.test")
	forged := certify(t, host, host, nil, "a.corp.test")
	forged.SignatureKey = authority.PublicKey()
	for i, c := range []struct {
		known, allow string
		key          ssh.PublicKey
		want         string
	}{
		{line("a.test,Git.Test"), "git.test:22", key, "git.test:22"},
		{"\ufeff" + strings.ReplaceAll(line("git.test"), "\n", "\r\n"), "git.test:*", key, "git.test:22"},
		{"bad line here!\n\n@odd x y z\n" + line("git.test"), "*.test:22", key, "git.test:22"},
		{line("[git.test]:2222"), "git.test:*", key, "git.test:2222"},
		{line("2001:db8::1"), "[2001:db8::/32]:22", key, "[2001:db8::1]:22"},
		{line(knownhosts.HashHostname("[2001:db8::1]:23")), "[2001:db8::1]:23", key, "[2001:db8::1]:23"},
		{line("*.test,!bad.test"), "git.test:22", key, "git.test:22"},
		{line("a.corp.test"), "a.corp.test:22", cert, "a.corp.test:22"},
		{trusted, "*.corp.test:22", cert, "a.corp.test:22"},
		{trusted, "*.corp.test:2222", cert, "a.corp.test:2222"},

		{line("git.test"), "git.test", key, ""},
		{line("git.test"), "git.test:2222", key, ""},
		{line("[git.test]:2222"), "git.test:22", key, ""},
		{line("#git.test"), "git.test:22", key, ""},
		{line("*.test,!bad.test"), "bad.test:22", key, ""},
		{line("git.test") + line("@revoked *"), "git.test:22", key, ""},
		{line("@cert-authority git.test"), "git.test:22", key, ""},
		{trusted, "b.corp.test:22", cert, ""},
		{trusted, "*:22", forged, ""},
		{trusted, "a.corp.test:22", certify(t, authority, host, nil, "*.corp.test"), ""},
		{trusted, "*:22", certify(t, authority, host, nil, "bad.corp.test", "elsewhere.test"), ""},
		{trusted, "*:22", certify(t, authority, host, func(c *ssh.Certificate) { c.ValidBefore = 1 }, "a.corp.test"), ""},
		{trusted, "*:22", certify(t, authority, host, func(c *ssh.Certificate) { c.CertType = ssh.UserCert }, "a.corp.test"), ""},
		{trusted + sshtest.Line("@revoked *", authority.PublicKey()), "*:22", cert, ""},
		{sshtest.Line("a.corp.test", authority.PublicKey()), "*:22", cert, ""},
	} {
		got, err := configFor(t, c.known, c.allow).owner(c.key)
		if err == nil != (c.want != "") || err == nil && got.String() != c.want {
			t.Errorf("case %d: got %v, %v; want %q", i, got, err, c.want)
		}
	}
}

func TestTheBoxLearnsOfAllowedHostsOnly(t *testing.T) {
	key := sshtest.NewKey(t).PublicKey()
	lines := func(hosts ...string) (s string) {
		for _, h := range hosts {
			s += sshtest.Line(h, key)
		}
		return s
	}
	known := lines("private.test,git.test,10.0.0.9", "private.test", knownhosts.HashHostname("[alt.test]:2222"), knownhosts.HashHostname("private.test"),
		"web.test", "@cert-authority *.corp.test,!bad.eu.corp.test", "@cert-authority *.other.test")
	known = strings.ReplaceAll(known, "\n", " a private comment\n")
	got, err := configFor(t, known, "git.test:22", "alt.test:2222", "web.test", "*.eu.corp.test:22").KnownLines()
	if want := lines("git.test", "[alt.test]:2222", "@cert-authority *.eu.corp.test,!bad.eu.corp.test"); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestARevokedKeyStaysRevokedInTheBox(t *testing.T) {
	key := sshtest.NewKey(t).PublicKey()
	for rule, name := range map[string]string{"192.0.2.0/24:22": "192.0.2.9", "git.test:*": "[git.test]:2222"} {
		for _, trust := range []string{sshtest.Line(name+",private.test", key), sshtest.Line("@cert-authority "+name, sshtest.NewKey(t).PublicKey())} {
			got, err := configFor(t, sshtest.Line("@revoked *", key)+trust, rule).KnownLines()
			must(t, err)
			if e := parseKnownHosts(got); len(e) != 2 || e[0].marker != markerRevoked || !e[0].matches(name) || e[0].matches("private.test") {
				t.Errorf("with %s, the box has:\n%s", rule, got)
			}
		}
	}
}

func FuzzKnownHosts(f *testing.F) {
	f.Add([]byte("@revoked *.test,![a.test]:22 t AAAA\n|1|AAAA|AAAA t AAAA\ngit.t?st t AAAA"))
	config := configFor(f, "", "git.test:22")
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, e := range parseKnownHosts(data) {
			for _, name := range config.allowedNames(e, config.ruleNames()) {
				if got, err := target(name); err != nil || got.String() != "git.test:22" {
					t.Fatalf("%q passes for git.test", name)
				}
			}
		}
	})
}
