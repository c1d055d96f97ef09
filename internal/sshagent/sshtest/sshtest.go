// Package sshtest is an SSH server for tests.
package sshtest

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// NewKey makes a key.
func NewKey(t testing.TB) ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

// Line returns a line of known_hosts.
func Line(hosts string, key ssh.PublicKey) string {
	return hosts + " " + string(ssh.MarshalAuthorizedKey(key))
}

// Serve listens on loopback until the test ends, and returns the port. It lets
// in the holder of authorized, which is in the form of a .pub file, and answers
// every command with "hello USER".
func Serve(t testing.TB, hostKey ssh.Signer, authorized string) (port string) {
	want, _, _, _, err := ssh.ParseAuthorizedKey([]byte(authorized))
	if err != nil {
		t.Fatal(err)
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), want.Marshal()) {
			return nil, ssh.ErrNoAuth
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go greet(conn, config)
		}
	}()
	return strings.TrimPrefix(l.Addr().String(), "127.0.0.1:")
}

func greet(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	server, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for r := range requests {
			if _ = r.Reply(r.Type == "exec", nil); r.Type == "exec" {
				fmt.Fprintln(channel, "hello", server.User())
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				_ = channel.Close()
			}
		}
	}
}
