package worker

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"

	"cordon/internal/backend"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// Statement is what a worker signs about one box.
type Statement struct {
	Version int                `json:"version"`
	Worker  Key                `json:"worker"`
	Client  Key                `json:"client"`
	Box     string             `json:"box"`
	Nonce   string             `json:"nonce"`
	Backend policy.BackendName `json:"backend"`
	// Layers has "reported" for each that the worker found enforced.
	Layers backend.Layers `json:"layers"`
	Limits Limits         `json:"limits"`
}

// Limits are those of a box. Zero is none.
type Limits struct {
	LifeMS int64   `json:"life_ms,omitempty"`
	Memory int64   `json:"memory,omitempty"`
	CPUs   float64 `json:"cpus,omitempty"`
	Pids   int64   `json:"pids,omitempty"`
	Tmp    int64   `json:"tmp,omitempty"`
}

// attest returns the signature, and then the statement.
func (id identity) attest(s Statement) []byte {
	s.Version, s.Worker, s.Layers = format, id.key(), maps.Clone(s.Layers)
	for name, state := range s.Layers {
		if state == backend.Enforced {
			s.Layers[name] = backend.Reported
		}
	}
	data, _ := json.Marshal(s) // its one fraction is finite
	return append(ed25519.Sign(id.private, journal.Assertion{Statement: string(data)}.Signed()), data...)
}

// maxStatement is ample for the 32 layers that a tunnel lets through.
const maxStatement = 4 << 10

// Believe checks that an attestation is this worker's, about this line's box, and
// agrees with all else that the worker has said and with what was asked of it.
func (l *Line) Believe(attestation []byte, layers backend.Layers, asked policy.Limits) (journal.Assertion, error) {
	c := l.caller
	if len(attestation) <= ed25519.SignatureSize || len(attestation) > maxStatement {
		return journal.Assertion{}, errors.New("it is missing, or too long")
	}
	signature, data := attestation[:ed25519.SignatureSize], attestation[ed25519.SignatureSize:]
	a := journal.Assertion{Worker: string(c.Name), Address: c.Address, Key: c.Key.String(), Statement: string(data), Signature: hex.EncodeToString(signature)}
	if err := a.Check(); err != nil {
		return a, err
	}
	// Spelling it again leaves a worker no room for text of its own in the log.
	var s Statement
	err := json.Unmarshal(data, &s)
	again, _ := json.Marshal(s)
	switch {
	case err != nil || s.Version != format || !bytes.Equal(again, data):
		return a, errors.New("it is not in the form that this cordon reads")
	case s.Worker != c.Key || s.Client != c.id.key() || s.Box != l.box || s.Nonce != l.nonce:
		return a, errors.New("it is about another box")
	case s.Backend != l.Backend || !maps.Equal(s.Layers, layers):
		return a, errors.New("it contradicts what the worker has said besides")
	case !within(s.Limits.Memory, int64(asked.Memory)) || !within(s.Limits.CPUs, float64(asked.CPUs)) ||
		!within(s.Limits.Pids, int64(asked.Pids)) || !within(s.Limits.Tmp, int64(asked.Tmp)):
		return a, errors.New("its limits are wider than those that were asked for")
	}
	return a, nil
}

func within[N int64 | float64](limit, asked N) bool { return asked == 0 || limit > 0 && limit <= asked }
