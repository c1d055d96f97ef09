package vm

import (
	"net"
	"sync"
	"sync/atomic"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// machine is the guest in a virtual machine, seen from the host.
type machine struct {
	*tunnel.Guest // nil until it has booted
	parts
	policy    *policy.Policy
	initramfs string
	jail      *jail

	size     size // as asked for
	hardware hardware
	conns    []net.Conn
	control  *control
	// shares and changing are as the function shares returns them.
	shares, changing []string

	// stilling is held to pause or resume, and by whoever needs an answer from a
	// machine that is not paused.
	stilling    sync.Mutex
	paused      bool
	memoryKills atomic.Int64

	// ending is held to read or change told, and to change Guest and jail, since
	// Kill may come during the boot.
	ending sync.Mutex
	told   bool // to end, while it still ran
}

// Measure takes the machine from QEMU and the jail from the host's kernel. The
// rest is the machine's own word.
func (m *machine) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers, err := m.Guest.Measure(ready)
	if err != nil {
		return nil, err
	}
	h := m.hardware
	if !h.running || h.size != m.size || h.kvm != (m.noKVM == nil) || h.networkCards != 0 {
		return nil, fault.New("QEMU shows another machine than was asked for: %+v", h).Hint("nothing was run")
	}
	for name, state := range m.jail.Layers {
		layers["host_"+name] = state
	}
	layers["own_kernel"], layers["no_network_device"], layers["kvm"] = backend.Enforced, backend.Enforced, backend.Unavailable
	if h.kvm {
		layers["kvm"] = backend.Enforced
	} else if m.policy.Config.VM.Acceleration == policy.Emulation {
		layers["kvm"] = backend.Waived
	}
	if m.policy.Limits.Memory != 0 {
		layers["machine_memory"] = backend.Enforced
	}
	if m.policy.Limits.CPUs != 0 {
		layers["machine_cpus"] = backend.Enforced
	}
	return layers, nil
}

// tellToEnd comes before the machine is ended on purpose.
func (m *machine) tellToEnd() (*jail, *tunnel.Guest) {
	m.ending.Lock()
	defer m.ending.Unlock()
	m.told = m.told || !m.linkEnded()
	return m.jail, m.Guest
}

func (m *machine) linkEnded() bool {
	if m.Guest == nil {
		return false
	}
	select {
	case <-m.Done():
		return true
	default:
		return false
	}
}

// Kill needs no help from the machine. One that has booted can write nothing
// once this has returned.
func (m *machine) Kill() {
	jail, guest := m.tellToEnd()
	if guest != nil && m.linkEnded() {
		jail.awaitEnd()
	}
	if jail.Kill(); guest != nil {
		guest.Kill() // so that nobody waits for more output
		jail.output.Wait()
	}
}

// Ended implements backend.Sharer.
func (m *machine) Ended(cause error) error {
	m.ending.Lock()
	defer m.ending.Unlock()
	if m.told || !m.linkEnded() || fault.HintOf(cause) != "" {
		return cause
	}
	m.jail.awaitEnd()
	return fault.New("%w", cause).Hint("its virtual machine has stopped, and %s", m.jail.lastLines())
}

// Pause stops QEMU and virtiofsd. It first has the machine count its processes and
// let go of all files that they do not use, as whoever pauses a box will change some.
func (m *machine) Pause() (resume func(), processes int, err error) {
	m.stilling.Lock()
	defer m.stilling.Unlock()
	if m.paused {
		return nil, 0, fault.New("the box is paused already")
	}
	inside, processes, err := m.Guest.Pause()
	if err != nil {
		return nil, 0, err
	}
	var outside func()
	if err = m.release(m.projects(), stillRounds); err == nil {
		outside, _, err = m.jail.Pause()
	}
	if err != nil {
		inside()
		return nil, 0, err
	}
	m.paused = true
	return sync.OnceFunc(func() {
		m.stilling.Lock()
		defer m.stilling.Unlock()
		m.paused = false
		outside()
		inside()
	}), processes, nil
}

// MemoryKills is the machine's count, or its last while it is paused.
func (m *machine) MemoryKills() int {
	m.stilling.Lock()
	defer m.stilling.Unlock()
	if !m.paused {
		m.memoryKills.Store(int64(m.Guest.MemoryKills()))
	}
	return int(m.memoryKills.Load())
}

// Close pulls the plug. The machine has no disk, and its writes to the share are
// the host's as soon as they are made.
func (m *machine) Close() error {
	m.tellToEnd()
	err := m.jail.close()
	m.hangUp()
	if m.Guest != nil {
		_ = m.Guest.Close() // it has nobody left to tell
	}
	return err
}

func (m *machine) hangUp() {
	for _, conn := range m.conns {
		_ = conn.Close()
	}
	m.conns = nil
}
