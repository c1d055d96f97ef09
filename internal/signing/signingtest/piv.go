package signingtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"testing"
	"time"
)

// Issuer is a certificate with its key.
type Issuer struct {
	Cert *x509.Certificate
	Key  crypto.Signer
}

// NewECDSA makes a key on P-256.
func NewECDSA(t testing.TB) crypto.Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

// Authority makes a CA beneath i. Beneath the zero Issuer, that is a root.
func (i Issuer) Authority(t testing.TB, name string) Issuer {
	key := NewECDSA(t)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true}
	if i.Key == nil {
		i = Issuer{template, key}
	}
	return Issuer{i.Issue(t, template, key.Public()), key}
}

// Attest certifies a key as a PIV token does one that it has generated.
func (i Issuer) Attest(t testing.TB, key crypto.PublicKey) *x509.Certificate {
	return i.Issue(t, &x509.Certificate{
		Subject:         pkix.Name{CommonName: "PIV Attestation 9c"},
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 41482, 3, 3}, Value: []byte{5, 4, 3}}},
	}, key)
}

// Issue signs a certificate that is valid for a day either side of now.
func (i Issuer) Issue(t testing.TB, template *x509.Certificate, key crypto.PublicKey) *x509.Certificate {
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(0, 0, 1)
	der, err := x509.CreateCertificate(rand.Reader, template, i.Cert, key, i.Key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return cert
}

// PEM spells certificates as a file holds them.
func PEM(certs ...*x509.Certificate) (data []byte) {
	for _, cert := range certs {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}
