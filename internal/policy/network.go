package policy

import "cordon/internal/hostrule"

// AllowRule is the argument of --allow.
type AllowRule string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *AllowRule) UnmarshalText(b []byte) error {
	*r = AllowRule(b)
	return new(hostrule.List).Allow(string(b))
}

// DenyRule is the argument of --deny.
type DenyRule string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *DenyRule) UnmarshalText(b []byte) error {
	*r = DenyRule(b)
	return new(hostrule.List).Deny(string(b))
}

// PinRule is the argument of --resolve.
type PinRule string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *PinRule) UnmarshalText(b []byte) error {
	*r = PinRule(b)
	return new(hostrule.List).Pin(string(b))
}
