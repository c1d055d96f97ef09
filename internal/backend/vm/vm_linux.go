package vm

import (
	"fmt"
	"path/filepath"

	"cordon/internal/backend"
	"cordon/internal/backend/native"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// parts is what a machine is made from on this host.
type parts struct {
	qemu   string
	server fileServer
	kernel *kernel
	cache  string
	// noKVM says why the machine is emulated, or is nil.
	noKVM error
}

func (b Backend) findParts(p *policy.Policy) (found parts, err error) {
	if err := checkStatic(); err != nil {
		return found, err
	}
	if found.qemu, err = findQEMU(); err != nil {
		return found, err
	}
	if found.server, err = findFileServer(); err != nil {
		return found, err
	}
	if found.kernel, err = findKernel("/", string(p.Config.VM.Kernel)); err != nil {
		return found, err
	}
	if b.state == "" {
		return found, fault.New("there is no state directory, in which the initramfs is kept").Hint("set HOME to a directory of your own")
	}
	found.cache = filepath.Join(b.state, CacheDir)
	found.noKVM, err = chooseAcceleration(p.Config.VM.Acceleration, found.cache)
	return found, err
}

func (f *parts) String() string {
	if f.noKVM != nil {
		return fmt.Sprintf("Linux %s under software emulation, as %v", f.kernel.release, f.noKVM)
	}
	return fmt.Sprintf("Linux %s on KVM", f.kernel.release)
}

// jailPolicy leaves the limits to the machine.
func jailPolicy(p *policy.Policy) *policy.Policy {
	return &policy.Policy{WithoutLandlock: p.WithoutLandlock}
}

// Look implements backend.Backend.
func (b Backend) Look(p *policy.Policy) backend.Standing {
	found, err := b.findParts(p)
	if err != nil {
		return backend.Standing{Unavailable: err}
	}
	return backend.Standing{
		Unavailable: native.Backend{}.Look(jailPolicy(p)).Unavailable,
		Detail:      found.String(),
		Lost:        []string{"file watchers in a box do not hear of the host's edits", "file locks are not shared with the host"},
	}
}

// Start implements backend.Backend. The machine boots once it has a view.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	found, err := b.findParts(p)
	if err != nil {
		return nil, err
	}
	m := &machine{policy: p, parts: found}
	if m.initramfs, err = cachedInitramfs(found.cache, "/proc/self/exe", found.kernel); err != nil {
		return nil, err
	}
	if m.jail, err = newJail(p); err != nil {
		return nil, err
	}
	return m, nil
}
