package sshagent

import (
	"bytes"

	"golang.org/x/crypto/ssh"
)

// The agent protocol's message numbers.
const (
	msgFailure   = 5
	msgSuccess   = 6
	msgList      = 11
	msgSign      = 13
	msgExtension = 27
)

const (
	sessionBind = "session-bind@openssh.com"
	hostBound   = "publickey-hostbound-v00@openssh.com"
	// msgUserAuth is SSH_MSG_USERAUTH_REQUEST.
	msgUserAuth = 50
	// A session's ID is the hash of its key exchange, from SHA-1 to SHA-512.
	minSessionID, maxSessionID = 20, 64
	maxUser                    = 256
)

type bindRequest struct {
	Extension  string `sshtype:"27"`
	HostKey    []byte
	SessionID  []byte
	Signature  []byte
	Forwarding bool
}

type signRequest struct {
	Key   []byte `sshtype:"13"`
	Data  []byte
	Flags uint32
}

// userAuth is what a client signs in order to log in.
type userAuth struct {
	SessionID []byte
	Message   byte
	User      string
	Service   string
	Method    string
	Signed    bool
	Algorithm string
	Key       []byte
	Rest      []byte `ssh:"rest"` // the host key, in the hostBound method
}

// client is the state of one connection from the box.
type client struct {
	*proxy
	sessionID []byte
	hostKey   ssh.PublicKey
	// spoiled says why this connection will never get a signature.
	spoiled string
}

// admit reports whether a request may go to the agent.
func (c *client) admit(request []byte) bool {
	switch request[0] {
	case msgList:
		return len(request) == 1
	case msgExtension:
		var r bindRequest
		return ssh.Unmarshal(request, &r) == nil && r.Extension == sessionBind && c.bind(r)
	case msgSign:
		var r signRequest
		return ssh.Unmarshal(request, &r) == nil && c.record(c.judge(r))
	}
	return false
}

func (c *client) bind(r bindRequest) bool {
	key, err := ssh.ParsePublicKey(r.HostKey)
	var signature ssh.Signature
	switch {
	case c.spoiled != "":
	case r.Forwarding || c.hostKey != nil:
		c.spoiled = "the agent is not forwarded to other machines"
	case err != nil || len(r.SessionID) < minSessionID || len(r.SessionID) > maxSessionID ||
		ssh.Unmarshal(r.Signature, &signature) != nil || key.Verify(r.SessionID, &signature) != nil:
		c.spoiled = "the server has not signed the session"
	default:
		c.sessionID, c.hostKey = r.SessionID, key
	}
	return c.spoiled == ""
}

// judge reads known_hosts and the rules afresh, since both may change in a run.
func (c *client) judge(r signRequest) (s Signature) {
	refuse := func(why string) Signature {
		s.Refused = why
		return s
	}
	key, err := ssh.ParsePublicKey(r.Key)
	if err != nil {
		return refuse("the key is of an unknown kind")
	}
	s.Key = fingerprint(key)
	if c.withheld(key) {
		return refuse("that key seals cordon's logs, and is never lent")
	}
	var auth userAuth
	if ssh.Unmarshal(r.Data, &auth) != nil || auth.Message != msgUserAuth || auth.Service != "ssh-connection" ||
		!auth.Signed || !bytes.Equal(auth.Key, r.Key) || len(auth.User) > maxUser {
		return refuse("only logins are signed, not commits or files")
	}
	s.User = auth.User
	if c.spoiled != "" {
		return refuse(c.spoiled)
	}
	if c.hostKey == nil {
		return refuse("the client did not say which server it is for, as OpenSSH does from 8.9 on")
	}
	s.HostKey = fingerprint(c.hostKey)
	plain := auth.Method == "publickey" && len(auth.Rest) == 0
	bound := auth.Method == hostBound && bytes.Equal(auth.Rest, ssh.Marshal(struct{ Key []byte }{c.hostKey.Marshal()}))
	if !bytes.Equal(auth.SessionID, c.sessionID) || !plain && !bound {
		return refuse("the login is not that of the session")
	}
	if s.Target, err = c.owner(c.hostKey); err != nil {
		return refuse(err.Error())
	}
	return s
}

// fingerprint is the one that ssh-keygen -l prints, also for a certificate.
func fingerprint(key ssh.PublicKey) string {
	if cert, ok := key.(*ssh.Certificate); ok {
		key = cert.Key
	}
	return ssh.FingerprintSHA256(key)
}
