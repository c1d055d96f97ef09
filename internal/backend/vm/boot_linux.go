package vm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"cordon/internal/backend/tunnel"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// How long a kernel has to reach init. On a KVM that works it takes about a second.
const (
	kvmPatience      = 20 * time.Second
	emulatedPatience = 3 * time.Minute
)

// errNoInit says that a machine never got as far as cordon's own code.
var errNoInit = errors.New("the virtual machine did not boot")

// Share implements backend.Sharer. Emulation is the same wall as KVM, so going
// from one to the other weakens nothing.
func (m *machine) Share(s *wire.Setup) (notice string, err error) {
	whole := s.Mounts
	s.Mounts = machineMounts(whole)
	m.shares, m.changing = shares(s.Mounts)
	err = m.boot(whole)
	if errors.Is(err, errNoInit) && m.noKVM == nil && m.policy.Config.VM.Acceleration != policy.KVM {
		if err = m.giveUpKVM(); err != nil {
			return "", err
		}
		if err = m.boot(whole); err == nil { // so KVM was the cause
			distrustKVM(m.cache)
		}
	}
	return "the box has its own kernel: " + m.String(), err
}

// giveUpKVM puts a fresh jail in place of the one that has failed.
func (m *machine) giveUpKVM() error {
	m.ending.Lock()
	defer m.ending.Unlock()
	if m.told {
		return errNoInit
	}
	next, err := newJail(m.policy)
	if err != nil {
		return err
	}
	_ = m.jail.close()
	m.hangUp()
	m.jail, m.noKVM = next, errKVMFailed
	return nil
}

func (m *machine) boot(whole []wire.Mount) error {
	kvm, j := m.noKVM == nil, m.jail
	mounts := append(jailMounts(whole),
		wire.Mount{Kind: wire.Bind, Source: m.kernel.image, Target: jailKernel},
		wire.Mount{Kind: wire.Bind, Source: m.initramfs, Target: jailInitramfs})
	if _, err := os.Stat(libraryIndex); err == nil {
		mounts = append(mounts, wire.Mount{Kind: wire.Bind, Source: libraryIndex, Target: libraryIndex})
	}
	if kvm {
		mounts = append(mounts, wire.Mount{Kind: wire.Device, Source: kvmDevice, Target: kvmDevice})
	}
	if err := j.build(mounts); err != nil {
		return err
	}
	m.size.memory, m.size.cpus = m.policy.Limits.VMSize(kvm)
	if err := j.serveFiles(m.server); err != nil {
		return err
	}
	if err := j.emulate(qemuArgv(m.qemu, m.size, kvm)); err != nil {
		return err
	}
	go func() { // a machine is of no use without either, and this ends every wait for it
		<-j.ended
		j.Kill()
		j.Sockets.Close()
	}()
	err := m.connect()
	if err != nil && fault.HintOf(err) == "" {
		return fault.New("%w", err).Hint("it was %s\n%s", &m.parts, j.lastLines())
	}
	return err
}

const libraryIndex = "/etc/ld.so.cache"

// connect waits for init, and has it start the steward.
func (m *machine) connect() error {
	patience := emulatedPatience
	if m.noKVM == nil {
		patience = kvmPatience
	}
	tooLate := time.AfterFunc(patience, m.jail.Kill)
	ports, err := m.awaitInit()
	if !tooLate.Stop() {
		return fmt.Errorf("%w within %s", errNoInit, patience)
	} else if err != nil {
		return errNoInit
	}
	monitor := ports[monitorSocket]
	defer monitor.Close()
	_ = monitor.SetDeadline(time.Now().Add(orderPatience))
	if m.hardware, err = readHardware(monitor); err != nil {
		return err
	}
	m.control = &control{conn: ports[controlSocket]}
	if err := m.control.give(order{Boot: &bootOrder{os.Geteuid(), os.Getegid(), m.shares, descriptorLimit(), !m.hardware.kvm}}); err != nil {
		return fmt.Errorf("setting up the virtual machine: %w", err)
	}
	l := m.policy.Limits
	hello, err := json.Marshal(terms{int64(l.Memory), float64(l.CPUs), int64(l.Pids), m.policy.WithoutLandlock})
	if err != nil {
		return err
	}
	guest, err := tunnel.DialWith(ports[tunnelSocket], hello)
	if err != nil {
		return fmt.Errorf("in the virtual machine: %w", err)
	}
	m.ending.Lock()
	defer m.ending.Unlock()
	m.Guest = guest
	return nil
}

func (m *machine) awaitInit() (map[string]net.Conn, error) {
	ports := map[string]net.Conn{}
	for _, name := range []string{monitorSocket, controlSocket, tunnelSocket} {
		listener := m.jail.listener(name)
		conn, err := listener.Accept()
		if _ = listener.Close(); err != nil {
			return nil, err
		}
		ports[name], m.conns = conn, append(m.conns, conn)
	}
	for _, name := range []string{controlSocket, tunnelSocket} {
		if _, err := io.ReadFull(ports[name], make([]byte, 1)); err != nil {
			return nil, err
		}
	}
	return ports, nil
}
