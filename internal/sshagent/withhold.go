package sshagent

import (
	"slices"

	"golang.org/x/crypto/ssh"
)

// withheld reports whether a key, or a certificate for it, is kept from the
// box. While it is not known which keys are, they all are.
func (c Config) withheld(key ssh.PublicKey) bool {
	if c.Withheld == nil {
		return false
	}
	keys, err := c.Withheld()
	return err != nil || slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return fingerprint(k) == fingerprint(key) })
}

// withhold takes those keys out of the agent's list, so that ssh goes on to the next.
func (c Config) withhold(answer []byte) []byte {
	type list struct {
		Count uint32 `sshtype:"12"`
		Keys  []byte `ssh:"rest"`
	}
	type identity struct {
		Key, Comment []byte
		Rest         []byte `ssh:"rest"`
	}
	var all, kept list
	if ssh.Unmarshal(answer, &all) != nil {
		return []byte{msgFailure}
	}
	for rest := all.Keys; len(rest) > 0; {
		var next identity
		if ssh.Unmarshal(rest, &next) != nil {
			return []byte{msgFailure}
		}
		if key, err := ssh.ParsePublicKey(next.Key); err == nil && !c.withheld(key) {
			kept.Count, kept.Keys = kept.Count+1, append(kept.Keys, rest[:len(rest)-len(next.Rest)]...)
		}
		rest = next.Rest
	}
	return ssh.Marshal(kept)
}
