// Package sshagent lends a box the user's ssh-agent, for logging in to allowed
// hosts and nothing else.
//
// The proxy passes two requests: for the list of keys, and for a signature. It
// signs only on a connection that ssh has bound to a session with the
// session-bind@openssh.com extension (OpenSSH 8.9 and later), where the server
// has signed that session with a key that known_hosts gives to an allowed host,
// and only that session's user authentication. See PROTOCOL.agent in OpenSSH,
// and RFC 4252, section 7.
package sshagent

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
)

const (
	maxMessage = 256 << 10 // as in OpenSSH
	maxClients = 64
	// These bound what a box can add to its log.
	maxSignatures = 10_000
	maxRefusals   = 100
)

// Config describes the user's agent and what it may sign for.
type Config struct {
	// Socket is the user's SSH_AUTH_SOCK.
	Socket string
	// KnownHosts are files that no box can write. Missing ones are skipped.
	KnownHosts []string
	// Allowed reports whether the box may reach t now.
	Allowed func(t hostrule.Target) bool
	// Rules returns the allow rules, as hostrule describes them. A hashed or
	// wildcard entry of known_hosts can be matched only against a name.
	Rules func() []string
	// Withheld, if set, returns the keys that the box may neither see nor use.
	Withheld func() ([]ssh.PublicKey, error)
	// Record is called before the agent is asked. An error refuses the signature.
	Record func(Signature) error
}

// Signature is one request to sign.
type Signature struct {
	Target  hostrule.Target // zero if the session is not with an allowed host
	User    string          // the account there, as the box named it
	Key     string          // the SHA256 fingerprint of the user's key
	HostKey string          // that of the server's, if there is a session
	Refused string          // why the agent was not asked; each is recorded once
}

// Check refuses a configuration whose agent does not answer.
func (c Config) Check() error {
	const start = "start one with `eval $(ssh-agent)`, and give it a key with `ssh-add`"
	if c.Socket == "" {
		return fault.Usage("there is no ssh-agent to lend: SSH_AUTH_SOCK is not set").Hint(start)
	}
	conn, err := net.Dial("unix", c.Socket)
	if err != nil {
		return fault.New("cannot reach your ssh-agent: %w", err).Hint(start)
	}
	return conn.Close()
}

// proxy is what the connections of one run share.
type proxy struct {
	Config
	mu       sync.Mutex
	signed   int
	refusals []Signature
}

// Serve answers the box's connections until l is closed, and then ends them
// and returns nil. Record is not called after it returns.
func Serve(l net.Listener, c Config) error {
	p := &proxy{Config: c}
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	slots := make(chan struct{}, maxClients)
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			time.Sleep(50 * time.Millisecond)
			continue
		case err != nil:
			return err
		}
		select {
		case slots <- struct{}{}:
			clients.Go(func() {
				p.serve(ctx, conn)
				<-slots // first, since a client that sees the end may come straight back
				_ = conn.Close()
			})
		default:
			_ = conn.Close()
		}
	}
}

// serve gives each connection its own to the agent, which keeps a session's
// binding with the connection.
func (p *proxy) serve(ctx context.Context, box net.Conn) {
	agent, err := new(net.Dialer).DialContext(ctx, "unix", p.Socket)
	if err != nil {
		return
	}
	defer agent.Close()
	defer context.AfterFunc(ctx, func() {
		_ = box.Close()
		_ = agent.Close()
	})()
	c := client{proxy: p}
	for {
		request, err := readMessage(box)
		if err != nil {
			return
		}
		answer := []byte{msgFailure}
		if c.admit(request) {
			if writeMessage(agent, request) != nil {
				return
			}
			if answer, err = readMessage(agent); err != nil {
				return
			}
			switch request[0] {
			case msgList:
				answer = p.withhold(answer)
			case msgExtension:
				// The agent is told of the session for the sake of keys added with
				// `ssh-add -h`. One that knows no such thing is still of use.
				answer = []byte{msgSuccess}
			}
		}
		if writeMessage(box, answer) != nil {
			return
		}
	}
}

// record reports whether s is in the log and may be signed.
func (p *proxy) record(s Signature) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.Refused == "" && p.signed == maxSignatures {
		s.Refused = fmt.Sprintf("a run gets at most %d signatures", maxSignatures)
	}
	if s.Refused == "" {
		p.signed++
		return p.Record(s) == nil
	}
	if len(p.refusals) < maxRefusals && !slices.Contains(p.refusals, s) && p.Record(s) == nil {
		p.refusals = append(p.refusals, s)
	}
	return false
}

func readMessage(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxMessage {
		return nil, errors.New("the message is empty or too long")
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeMessage(w io.Writer, message []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}
