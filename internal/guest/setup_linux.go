package guest

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// setUp takes the guest from a bare set of namespaces to a finished box.
func (g *guest) setUp(s *wire.Setup) error {
	// Root's groups would open doors. Nobody else is allowed to drop theirs.
	_, _, _ = unix.RawSyscall(unix.SYS_SETGROUPS, 0, 0, 0)
	// The rules hold descriptors of the mounts, so they are gathered as the
	// mounts are made.
	rules, err := newRuleset(s.Landlock)
	if err != nil {
		return step("starting Landlock", err)
	}
	g.overlays = map[string]overlay{}
	loopback := sync.OnceValue(loopbackUp)
	go loopback() //nolint:errcheck // it is waited for below
	if err := buildView(s.Mounts, s.Export, rules, g.overlays); err != nil {
		return err
	}
	if s.Export != "" {
		g.runs.exporting = s
	}
	if g.mender.layered, err = layeredDevices(s.Mounts); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(s.Hostname)); err != nil {
		return step("setting the host name", err)
	}
	if err := loopback(); err != nil {
		return step("starting the box's loopback", err)
	}

	// A short command is better off without the cost of these threads, and no
	// command can reach a high limit so soon.
	if s.FewProcesses {
		g.reserveThreads()
	} else {
		time.AfterFunc(20*time.Millisecond, g.reserveThreads)
	}
	if err := limitProcesses(s.Processes); err != nil {
		return step("limiting processes", err)
	}
	if err := g.joinCgroups(); err != nil {
		return step("joining the cgroup", err)
	}

	// Nothing below needs privilege. Landlock and seccomp both demand
	// no_new_privs of a thread that has none.
	if err := dropPrivileges(); err != nil {
		return step("dropping capabilities", err)
	}
	return g.confine(s, rules)
}

// confine raises the last walls around the main thread, and reports the box ready.
func (g *guest) confine(s *wire.Setup, rules *ruleset) error {
	abi, err := rules.enforce()
	if err != nil {
		return step("enforcing Landlock", err)
	}
	// Landlock lets the box connect only to Unix sockets that were bound from
	// inside it.
	sockets, err := openSockets(s)
	defer wire.CloseAll(sockets)
	if err != nil {
		return err
	}
	notifications, err := installFilter(writableOverlays(s.Mounts))
	if err != nil {
		return err
	}
	// This comes last, as a change of credentials would undo part of it.
	if err := shield(); err != nil {
		return step("shielding the guest", err)
	}
	if notifications >= 0 {
		g.mender.execs.watch(&s.Watch)
		g.mender.start(notifications)
	}
	g.ready = true
	return g.conn.Send(wire.Message{Ready: &wire.Ready{LandlockABI: abi, Knocks: notifications >= 0}}, sockets...)
}

// writableOverlays returns the targets of the writable overlays.
func writableOverlays(mounts []wire.Mount) (targets []string) {
	for _, m := range mounts {
		if (m.Kind == wire.Overlay || m.Layered) && m.Writable {
			targets = append(targets, m.Target)
		}
	}
	return targets
}
