package redteam

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/sys"
)

const proofVersion = 1

// Proof is what the last full run found of one backend on this machine. It is
// kept as proofs/BACKEND.json in cordon's state.
type Proof struct {
	Version int                `json:"version"`
	Backend policy.BackendName `json:"backend"`
	When    time.Time          `json:"when"`
	// Binary is the SHA-256 of the cordon that ran. Stamp is that file's size and
	// time, which spare reading it again.
	Binary string `json:"binary"`
	Stamp  string `json:"stamp"`
	Kernel string `json:"kernel"` // the host's

	Held        int `json:"held"`
	Breached    int `json:"breached"`
	Unchecked   int `json:"unchecked"`
	NotEnforced int `json:"not_enforced"`
}

func proofPath(state string, backend policy.BackendName) string {
	return filepath.Join(state, "proofs", string(backend)+".json")
}

// LastProof returns the record of a backend's last full run, or nil if there has
// been none.
func LastProof(state string, backend policy.BackendName) (*Proof, error) {
	path := proofPath(state, backend)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var p Proof
	if err := json.Unmarshal(content(path), &p); err != nil || p.Version != proofVersion || p.Backend != backend {
		return nil, fault.New("%s is damaged, or a newer cordon wrote it", path).Hint("`cordon redteam --backend %s` replaces it", backend)
	}
	return &p, nil
}

// Record keeps the results of a full run as the backend's proof, passed or not.
func Record(state string, backend policy.BackendName, results []Result) error {
	p := Proof{Version: proofVersion, Backend: backend, When: time.Now().UTC().Truncate(time.Second), Kernel: kernel(), Stamp: ownStamp()}
	var err error
	if p.Binary, err = sys.SelfDigest(); err != nil {
		return err
	}
	counts := map[Verdict]*int{Held: &p.Held, Breached: &p.Breached, Unchecked: &p.Unchecked, NotEnforced: &p.NotEnforced}
	for _, r := range results {
		*counts[r.Verdict]++
	}
	data, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	path := proofPath(state, backend)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return fsx.Replace(path, append(data, '\n'), 0o600)
}

// Passed reports whether all that the backend claims has held. It is false for nil.
func (p *Proof) Passed() bool { return p != nil && p.Held > 0 && p.Breached == 0 && p.Unchecked == 0 }

// Current reports whether this cordon made the proof, on this kernel. It is false
// for nil.
func (p *Proof) Current() bool {
	if p == nil || p.Kernel != kernel() {
		return false
	}
	if p.Stamp != "" && p.Stamp == ownStamp() {
		return true
	}
	digest, err := sys.SelfDigest()
	return err == nil && digest == p.Binary
}

// String says in a few words what was proved. It takes nil too.
func (p *Proof) String() string {
	if p == nil {
		return "nothing yet"
	}
	s := fmt.Sprintf("%d held", p.Held)
	s += when(p.Breached > 0, fmt.Sprintf(", %d BREACHED", p.Breached))
	s += when(p.Unchecked > 0, fmt.Sprintf(", %d unchecked", p.Unchecked))
	s += when(p.NotEnforced > 0, fmt.Sprintf(", %d not enforced", p.NotEnforced))
	return s + " on " + p.When.Format(time.DateOnly) + when(!p.Current(), ", with another cordon or kernel")
}

func ownStamp() string {
	info, err := os.Stat(sys.Self())
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}
