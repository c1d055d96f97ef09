package change

// Digest identifies the chosen changes, each taken whole. It is the digest of
// the plan's receipt, unless some file is applied only in part.
func (p *Plan) Digest() (string, error) { return p.Set.digest(p.Chosen, nil) }
