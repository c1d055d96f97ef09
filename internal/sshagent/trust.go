package sshagent

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/hostrule"
)

const sshPort = 22

// spell names a host, or a pattern for hosts, as known_hosts does.
func spell(host, port string) string {
	if port == "22" {
		return host
	}
	return "[" + host + "]:" + port
}

// target reads a name as known_hosts spells it.
func target(name string) (hostrule.Target, error) {
	if inner, ok := strings.CutPrefix(name, "["); ok {
		if host, port, ok := strings.Cut(inner, "]"); ok && !strings.Contains(host, ":") {
			name = host + port
		}
	}
	return hostrule.ParseTarget(name, sshPort)
}

// ruleNames spells the rules as known_hosts would. A rule for every port
// stands for 22, and one for the web's ports alone is left out.
func (c Config) ruleNames() (names []string) {
	for _, rule := range c.Rules() {
		i := strings.LastIndexByte(rule, ':')
		if i < 0 || strings.Contains(rule[:i], ":") && !strings.HasSuffix(rule[:i], "]") || strings.Contains(rule, "/") {
			continue
		}
		names = append(names, spell(strings.Trim(rule[:i], "[]"), strings.Replace(rule[i+1:], "*", "22", 1)))
	}
	return names
}

// allowedNames returns those of e's own names and of others that e matches and
// that the box may reach. A name with a wildcard is judged by an example.
func (c Config) allowedNames(e entry, others []string) (names []string) {
	for _, name := range slices.Concat(e.patterns(), others) {
		t, err := target(strings.NewReplacer("*", "any", "?", "x").Replace(name))
		if err == nil && !slices.Contains(names, name) && c.Allowed(t) && e.matches(name) {
			names = append(names, name)
		}
	}
	return names
}

// owner returns the allowed host that a server's key belongs to.
func (c Config) owner(key ssh.PublicKey) (hostrule.Target, error) {
	entries, err := readKnownHosts(c.KnownHosts)
	if err != nil {
		return hostrule.Target{}, fmt.Errorf("known_hosts cannot be read: %w", err)
	}
	plain, authority, names := key.Marshal(), []byte(nil), c.ruleNames()
	cert, isCert := key.(*ssh.Certificate)
	if isCert {
		plain, authority = cert.Key.Marshal(), cert.SignatureKey.Marshal()
		names = append(names, principalNames(cert, names)...)
	}
	var found []hostrule.Target
	for _, e := range entries {
		isKey, isAuthority := bytes.Equal(e.key, plain), isCert && bytes.Equal(e.key, authority)
		if e.marker == markerRevoked && (isKey || isAuthority || bytes.Equal(e.key, key.Marshal())) {
			return hostrule.Target{}, errors.New("known_hosts has revoked the server's key")
		}
		if e.marker == "" && isKey || e.marker == markerAuthority && isAuthority {
			for _, name := range c.allowedNames(e, names) {
				if t, err := target(name); err == nil && (e.marker == "" || certifies(cert, t)) {
					found = append(found, t)
				}
			}
		}
	}
	if len(found) == 0 {
		return hostrule.Target{}, errors.New("your known_hosts does not give the server's key to an allowed host and port")
	}
	return found[0], nil
}

// principalNames spells a certificate's hosts on each port that a rule has.
func principalNames(cert *ssh.Certificate, ruleNames []string) (names []string) {
	ports := []string{"22"}
	for _, name := range ruleNames {
		if _, port, ok := strings.Cut(name, "]:"); ok && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	for _, principal := range cert.ValidPrincipals {
		for _, port := range ports {
			names = append(names, spell(strings.ToLower(principal), port))
		}
	}
	return names
}

// certifies checks the certificate's signature, dates and hosts.
func certifies(cert *ssh.Certificate, t hostrule.Target) bool {
	return cert.CertType == ssh.HostCert && new(ssh.CertChecker).CheckCert(t.Host.String(), cert) == nil
}

// KnownLines returns a known_hosts file for the box, which has the user's
// entries for allowed hosts and tells of no others.
func (c Config) KnownLines() ([]byte, error) {
	rules := c.ruleNames()
	if len(rules) == 0 && !slices.ContainsFunc(c.Rules(), func(rule string) bool { return strings.Contains(rule, "/") }) {
		return nil, nil // the usual case, with only the web's ports allowed
	}
	entries, err := readKnownHosts(c.KnownHosts)
	// A revocation must cover each name that could have its key, and a rule for
	// a block or for every port spells none of those.
	given, certified := map[string][]string{}, []string(nil)
	allowed := make([][]string, len(entries))
	for i, e := range entries {
		switch allowed[i] = c.allowedNames(e, rules); e.marker {
		case "":
			given[string(e.key)] = append(given[string(e.key)], allowed[i]...)
		case markerAuthority:
			certified = append(certified, allowed[i]...)
		}
	}
	var lines []byte
	for i, e := range entries {
		names := allowed[i]
		if e.marker == markerRevoked {
			names = c.allowedNames(e, slices.Concat(rules, given[string(e.key)], certified))
		}
		if len(names) == 0 {
			continue
		}
		if strings.ContainsAny(strings.Join(names, ""), "*?") {
			names = append(names, slices.DeleteFunc(e.patterns(), func(p string) bool { return !strings.HasPrefix(p, "!") })...)
		}
		line := fmt.Sprintln(e.marker, strings.Join(names, ","), e.keyType, base64.StdEncoding.EncodeToString(e.key))
		lines = append(lines, strings.TrimPrefix(line, " ")...)
	}
	return lines, err
}
