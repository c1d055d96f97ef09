package kubernetes

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// protocol names what is spoken inside TLS: a request, and then a link or an answer.
const protocol = "cordon-pod/1"

// request begins each connection.
type request struct {
	Kind byte
	// Line tells the connections of one link from those of another.
	Line [16]byte
}

// The kinds of request.
const (
	wantLine = 'l'
	wantWork = 'w' // answered by one byte, which is 1 if work waits to be fetched
)

// networkLayer is reported by a steward that has seen a box fail to connect.
const networkLayer = "network_closed"

var errStranger = errors.New("the other end of the pod's channel has the wrong key")

// secure is either side's configuration. The API server, the kubelet and the relay
// carry the channel, and whoever else may exec can reach the steward's socket; so
// each side knows the other by its key. An empty peer is filled by the first to come.
func secure(own ed25519.PrivateKey, peer *[]byte) (*tls.Config, error) {
	blank := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, blank, blank, own.Public(), own)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: own}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true, //nolint:gosec // the key is checked below
		VerifyConnection: func(s tls.ConnectionState) error {
			key, ok := s.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if ok && len(*peer) == 0 {
				*peer = key
			}
			if !ok || !bytes.Equal(key, *peer) {
				return errStranger
			}
			return nil
		},
	}, err
}
