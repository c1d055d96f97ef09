package change

// Digest identifies the chosen changes, each taken whole. It is the digest of
// the plan's receipt, unless some file is applied only in part.
func (p *Plan) Digest() (string, error) { return p.Set.digest(p.Chosen, nil) }

// DigestWith is Digest with extra bytes, as for Set.Digest.
func (p *Plan) DigestWith(extra ...[]byte) (string, error) { return p.Set.digest(p.Chosen, extra) }

// Partial reports whether some file is applied only in part.
func (p *Plan) Partial() bool { return p.partial }
