package guest

import (
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// setUp takes the guest from a bare set of namespaces to a finished box.
func (g *guest) setUp(s *wire.Setup) error {
	if s.Version != wire.Version {
		return fmt.Errorf("the guest speaks protocol %d and the supervisor %d", wire.Version, s.Version)
	}
	// The rules hold descriptors of the mounts, so they are gathered as the
	// mounts are made.
	rules, err := newRuleset(s.Landlock)
	if err != nil {
		return step("starting Landlock", err)
	}
	if err := buildView(s.Mounts, rules); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(s.Hostname)); err != nil {
		return step("setting the host name", err)
	}
	listeners, err := listen(s.Listen)
	defer wire.CloseAll(listeners)
	if err != nil {
		return step("starting the box's loopback", err)
	}

	// Every thread that the guest will need must exist before a limit on
	// processes does: the command may use that limit up.
	renames, err := newRenamer()
	if err != nil {
		return step("preparing for directory renames", err)
	}
	reserveThreads()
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
	abi, err := rules.enforce()
	if err != nil {
		return step("enforcing Landlock", err)
	}
	notifications, err := installFilter(writableOverlays(s.Mounts))
	if err != nil {
		return err
	}
	// This comes last, as a change of credentials would undo part of it.
	if err := shield(); err != nil {
		return step("shielding the guest", err)
	}
	renames.start(notifications)
	g.renames = renames
	return g.conn.Send(wire.Message{Ready: &wire.Ready{LandlockABI: abi}}, listeners...)
}

// writableOverlays returns the targets of the writable overlays.
func writableOverlays(mounts []wire.Mount) (targets []string) {
	for _, m := range mounts {
		if m.Kind == wire.Overlay && m.Writable {
			targets = append(targets, m.Target)
		}
	}
	return targets
}

// listen brings up the loopback, the box's only interface, and opens the
// sockets on which the supervisor will accept.
func listen(addresses []string) ([]*os.File, error) {
	if err := loopbackUp(); err != nil {
		return nil, err
	}
	var listeners []*os.File
	for _, address := range addresses {
		at, err := netip.ParseAddrPort(address)
		if err != nil {
			return listeners, err
		}
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, os.NewFile(uintptr(fd), address))
		if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}); err != nil {
			return listeners, err
		}
		if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
			return listeners, err
		}
	}
	return listeners, nil
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
