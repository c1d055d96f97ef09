package check

import (
	"bytes"
	"encoding/json"

	"cordon/internal/policy"
)

// storedContract is a Contract in JSON: its members are the keys of its table.
type storedContract struct {
	Name string `json:"name"`
	policy.Check
	Timeout string `json:"timeout,omitempty"`
	AdHoc   bool   `json:"ad_hoc,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Contract) MarshalJSON() ([]byte, error) {
	s := storedContract{Name: c.Name, Check: c.Check, AdHoc: c.AdHoc}
	if c.Timeout != 0 {
		s.Timeout = c.Timeout.String()
	}
	return json.Marshal(s)
}

// UnmarshalJSON refuses a term that it does not know.
func (c *Contract) UnmarshalJSON(data []byte) error {
	var s storedContract
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&s); err != nil {
		return err
	}
	if *c = (Contract{s.Name, s.Check, s.AdHoc}); s.Timeout == "" {
		return nil
	}
	return c.Timeout.UnmarshalText([]byte(s.Timeout))
}
