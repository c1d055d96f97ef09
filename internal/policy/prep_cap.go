package policy

// PrepCappedBy returns the place where the machine's file limits what may run on
// the host ahead of a box, or "".
func (p *Policy) PrepCappedBy() string {
	for _, e := range p.entries {
		if e.role == Machine && e.key.Name == "prep" {
			return e.source
		}
	}
	return ""
}
