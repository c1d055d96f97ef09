package policy

import (
	"fmt"
	"slices"
	"strings"
)

// VMKeys is the [vm] table. The kernel is the wall, so a project has no say.
type VMKeys struct {
	Kernel       Path         `toml:"kernel" class:"operator" digest:"-" doc:"The kernel that the vm backend boots, such as /boot/vmlinuz-RELEASE. If unset, an installed one."`
	Acceleration Acceleration `toml:"acceleration" class:"operator" assumed:"auto" digest:"-" doc:"How the vm backend runs its machine: kvm, emulation, or auto for KVM where it works."`
}

// Acceleration says what runs a virtual machine's instructions.
type Acceleration string

// The accelerations. An empty one is AutoAcceleration.
const (
	AutoAcceleration Acceleration = "auto"
	KVM              Acceleration = "kvm"
	Emulation        Acceleration = "emulation"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Acceleration) UnmarshalText(b []byte) error {
	name := Acceleration(strings.ToLower(string(b)))
	if !slices.Contains([]Acceleration{AutoAcceleration, KVM, Emulation}, name) {
		return fmt.Errorf("%q is not an acceleration: use auto, kvm or emulation", b)
	}
	*a = name
	return nil
}
