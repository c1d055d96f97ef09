package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/hostrule"
)

// Authority is the certificate authority of one run. Its key is never written
// down, and its certificate limits it to the hosts that have to be opened.
type Authority struct {
	hosts []string // names, *.suffixes and addresses
	key   *ecdsa.PrivateKey
	der   []byte

	mu     sync.Mutex
	leaves map[hostrule.Host]*tls.Certificate // bounded, as admitted targets are
}

// NewAuthority returns an authority for the hosts that have a secret or a path
// rule, and for more. It is nil if there are none. secrets may be nil.
func NewAuthority(rules *hostrule.List, secrets Secrets, more ...string) (*Authority, error) {
	hosts := append(rules.NarrowedHosts(), more...)
	if secrets != nil {
		hosts = append(hosts, secrets.Hosts()...)
	}
	if len(hosts) == 0 {
		return nil, nil
	}
	slices.Sort(hosts)
	a := &Authority{hosts: slices.Compact(hosts), leaves: map[hostrule.Host]*tls.Certificate{}}
	now := time.Now()
	ca := &x509.Certificate{
		// A box inside a box trusts two, and clients look issuers up by name.
		Subject:   pkix.Name{CommonName: "cordon run " + rand.Text()[:8]},
		NotBefore: now.Add(-24 * time.Hour), NotAfter: now.AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	err := constrain(ca, a.hosts)
	if err == nil {
		a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err == nil {
		a.der, err = x509.CreateCertificate(rand.Reader, ca, ca, a.key.Public(), a.key)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the run's certificate authority: %w", err)
	}
	return a, nil
}

// constrain limits ca to hosts. A constraint takes in the names below it too:
// Java before 22 cannot read the leading dot that would tell them apart.
func constrain(ca *x509.Certificate, hosts []string) error {
	block := func(addr netip.Addr, bits int) *net.IPNet {
		return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(bits, addr.BitLen())}
	}
	for _, spec := range hosts {
		h, err := hostrule.ParseHost(strings.TrimPrefix(spec, "*."))
		if err != nil {
			return fmt.Errorf("%q: %w", spec, err)
		}
		if addr, ok := h.Addr(); ok {
			ca.PermittedIPRanges = append(ca.PermittedIPRanges, block(addr, addr.BitLen()))
		} else {
			ca.PermittedDNSDomains = append(ca.PermittedDNSDomains, h.String())
		}
	}
	// A kind of name that has no constraint is not limited at all.
	if ca.PermittedDNSDomains == nil {
		ca.PermittedDNSDomains = []string{"invalid"}
	}
	if ca.PermittedIPRanges == nil {
		ca.ExcludedIPRanges = []*net.IPNet{block(netip.IPv4Unspecified(), 0), block(netip.IPv6Unspecified(), 0)}
	}
	ca.PermittedDNSDomainsCritical = true
	return nil
}

// PEM returns the certificate that a box must trust, or nil if a is nil.
func (a *Authority) PEM() []byte {
	if a == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.der})
}

// certificate returns one for h, and makes it on first use.
func (a *Authority) certificate(h hostrule.Host) (*tls.Certificate, error) {
	if a == nil {
		return nil, errors.New("the run has no certificate authority")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if cert := a.leaves[h]; cert != nil {
		return cert, nil
	}
	ca, err := x509.ParseCertificate(a.der)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"cordon gateway"}},
		NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if addr, ok := h.Addr(); ok {
		leaf.IPAddresses = []net.IP{addr.AsSlice()}
	} else {
		leaf.DNSNames = []string{h.String()}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.leaves[h] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.leaves[h], nil
}
