package policy

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// RemoteKeys is the [remote] table. It says where a project is sent, so a project has no say.
type RemoteKeys struct {
	Worker PeerName `toml:"worker" class:"operator" flag:"worker" doc:"The paired worker that the remote backend uses. If unset, the only one."`
	Lease  Duration `toml:"lease" class:"operator" assumed:"2m" digest:"-" doc:"How long the link to a worker may be broken before the box stops."`
}

// PeerName is what a client calls a worker, or a worker a client. It is in lower case.
type PeerName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *PeerName) UnmarshalText(b []byte) error {
	name := strings.ToLower(string(b))
	if new(BoxName).UnmarshalText([]byte(name)) != nil {
		return fmt.Errorf("%.100q is not a name for a worker or a client: use up to 63 letters, digits, '-', '_' and '.', starting with a letter or digit", b)
	}
	*n = PeerName(name)
	return nil
}

// CheckWorker refuses --worker where the run would stay on this machine.
func (p *Policy) CheckWorker() error {
	byFlag := func(e entry) bool { return e.byFlag && e.key.Name == "remote.worker" }
	if p.Backend != Remote && slices.ContainsFunc(p.entries, byFlag) {
		return fault.Usage("the %s backend uses no worker, so it refuses --worker", p.Backend).Hint("add --backend remote")
	}
	return nil
}

// Strength is that of the boxes that start under p. The remote backend starts none
// at a high risk unless the worker asserts a virtual machine.
func (p *Policy) Strength() Strength {
	if p.Backend == Remote {
		return max(p.Backend.Strength(), p.Config.Run.Risk.Needs())
	}
	return p.Backend.Strength()
}
