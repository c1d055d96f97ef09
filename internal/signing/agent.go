package signing

import (
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/fault"
)

// patience is how long an agent may take, which includes a touch or a PIN.
const patience = time.Minute

// agentKey is a key in an ssh-agent. Each signature has its own connection,
// since a log may stay open for longer than one agent lives.
type agentKey struct {
	socket, path string
	public       ssh.PublicKey
}

func (a agentKey) sign(data []byte) (*ssh.Signature, error) {
	const start = "start one with `eval $(ssh-agent)` and add the key with `ssh-add`, or set seal.agent to its socket"
	if a.socket == "" {
		return nil, fault.New("the sealing key %s needs an ssh-agent, and SSH_AUTH_SOCK is not set", a.path).Hint(start)
	}
	conn, err := net.DialTimeout("unix", a.socket, patience)
	if err != nil {
		return nil, fault.New("cannot reach the ssh-agent that has the sealing key: %w", err).Hint(start)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	var flags agent.SignatureFlags
	if a.public.Type() == ssh.KeyAlgoRSA {
		flags = agent.SignatureFlagRsaSha512
	}
	client := agent.NewClient(conn)
	signature, err := client.SignWithFlags(a.public, data, flags)
	if err == nil {
		return signature, nil
	}
	name := ssh.FingerprintSHA256(a.public)
	if keys, err := client.List(); err == nil && !slices.ContainsFunc(keys, func(k *agent.Key) bool { return Same(k, a.public) }) {
		return nil, fault.New("your ssh-agent does not have the sealing key %s (%s)", name, a.path).
			Hint("add it with `ssh-add`, or `ssh-add -s MODULE` for a smart card; unlock the agent with `ssh-add -X`")
	}
	return nil, fault.New("your ssh-agent did not sign with the sealing key %s: %w", name, err).
		Hint("plug its token in, and touch or confirm within a minute; a key added with `ssh-add -h` cannot seal")
}
