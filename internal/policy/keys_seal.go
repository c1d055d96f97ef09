package policy

// SealKeys is the [seal] table. It is the operator's: a project has no say in
// what vouches for its log.
type SealKeys struct {
	Key         Path `toml:"key" class:"operator" digest:"-" doc:"The key that seals logs: a private key, or the .pub file of a key in ssh-agent." unset:"cordon's own"`
	Agent       Path `toml:"agent" class:"operator" digest:"-" doc:"The socket of the ssh-agent that has the sealing key, in place of SSH_AUTH_SOCK."`
	Attestation Path `toml:"attestation" class:"operator" digest:"-" doc:"A file with the PIV attestation of the sealing key, and the token's certificate."`
}
