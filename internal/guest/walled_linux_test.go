package guest

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/testenv"
	"cordon/internal/wire"
)

// A kernel shows only one version of Landlock, so the others are judged here.
func TestSeccompStandsInForWhatLandlockLacks(t *testing.T) {
	const guest, other, everyone = 100, 200, 1<<32 - 1
	denied := fail(unix.EACCES)
	for _, c := range []struct {
		call          uint32
		args          []uint32
		abi           int
		before, since uint32
	}{
		{unix.SYS_TRUNCATE, nil, truncateABI, notify, allow},
		{unix.SYS_OPENAT, []uint32{0, 0, unix.O_RDONLY | unix.O_TRUNC}, truncateABI, denied, allow},
		{unix.SYS_OPENAT, []uint32{0, 0, unix.O_ACCMODE | unix.O_CLOEXEC}, truncateABI, denied, denied},
		{unix.SYS_OPENAT, []uint32{0, 0, unix.O_WRONLY | unix.O_TRUNC}, truncateABI, allow, allow},
		{unix.SYS_OPENAT2, nil, truncateABI, absent, absent},
		{unix.SYS_KILL, []uint32{other}, ScopeABI, notify, allow},
		{unix.SYS_KILL, []uint32{guest}, ScopeABI, refuse, refuse},
		{unix.SYS_KILL, []uint32{everyone}, ScopeABI, refuse, refuse},
		{unix.SYS_RT_SIGQUEUEINFO, []uint32{other}, ScopeABI, notify, allow},
		{unix.SYS_SETPGID, []uint32{0, guest}, ScopeABI, refuse, refuse},
		{unix.SYS_FCNTL, []uint32{0, unix.F_SETOWN}, ScopeABI, notify, allow},
		{unix.SYS_FCNTL, []uint32{0, unix.F_SETOWN_EX}, ScopeABI, refuse, allow},
		{unix.SYS_FCNTL, []uint32{0, unix.F_SETSIG}, ScopeABI, refuse, refuse},
		{unix.SYS_SOCKETPAIR, []uint32{unix.AF_UNIX, unix.SOCK_DGRAM | unix.SOCK_CLOEXEC}, ScopeABI, denied, denied},
		{unix.SYS_SOCKET, []uint32{unix.AF_UNIX, unix.SOCK_RAW}, ScopeABI, denied, denied},
		{unix.SYS_IOCTL, []uint32{0, unix.SIOCDEVPRIVATE + 15}, portsABI, fail(unix.ENOTTY), fail(unix.ENOTTY)},
		{unix.SYS_IOCTL, []uint32{0, unix.SIOCWANDEV}, portsABI, fail(unix.ENOTTY), fail(unix.ENOTTY)},
		{unix.SYS_IOCTL, []uint32{0, unix.SIOCGIFINDEX}, portsABI, allow, allow},
		{unix.SYS_SOCKET, []uint32{unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP}, portsABI, denied, denied},
		{unix.SYS_SOCKET, []uint32{unix.AF_INET6, unix.SOCK_STREAM, unix.IPPROTO_SCTP}, portsABI, fail(unix.EPROTONOSUPPORT), fail(unix.EPROTONOSUPPORT)},
		{unix.SYS_SOCKET, []uint32{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK}, portsABI, fail(unix.EPROTONOSUPPORT), fail(unix.EPROTONOSUPPORT)},
		{unix.SYS_SENDMMSG, []uint32{0, 0, 0, unix.MSG_FASTOPEN}, portsABI, fail(unix.EOPNOTSUPP), fail(unix.EOPNOTSUPP)},
		{unix.SYS_SETSOCKOPT, []uint32{0, unix.SOL_IP, unix.IP_OPTIONS}, portsABI, fail(unix.ENOPROTOOPT), fail(unix.ENOPROTOOPT)},
		{unix.SYS_SETSOCKOPT, []uint32{0, unix.SOL_IPV6, unix.MCAST_JOIN_GROUP}, portsABI, fail(unix.ENOPROTOOPT), fail(unix.ENOPROTOOPT)},
		{unix.SYS_SETSOCKOPT, []uint32{0, unix.SOL_IPV6, unix.IPV6_V6ONLY}, portsABI, allow, allow},
		{unix.SYS_SETSOCKOPT, []uint32{0, unix.SOL_TCP, unix.TCP_KEEPIDLE}, portsABI, allow, allow},
	} {
		for abi := MinLandlockABI; abi <= len(landlockVersions); abi++ {
			want := c.since
			if abi < c.abi {
				want = c.before
			}
			if got := verdict(t, wardenFilter(abi, guest), auditArch, c.call, c.args...); got != want {
				t.Errorf("ABI %d, call %d with %v: %#x, want %#x", abi, c.call, c.args, got, want)
			}
		}
	}
}

func TestNoListenerTakesTheWardensPlace(t *testing.T) {
	// again installs a filter on a thread of its own, closes the listener as the
	// guest's death does, and asks for another.
	again := func(first program) error {
		result := make(chan error)
		go func() {
			runtime.LockOSThread() // for good
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
			fd, err := listenTo(first)
			if err == nil {
				_ = unix.Close(fd)
				if fd, err = listenTo(execFilter()); err == nil {
					_ = unix.Close(fd)
				}
			}
			result <- err
		}()
		return <-result
	}
	if err := again(execFilter()); err != nil {
		testenv.Missing(t, "a free seccomp listener: "+err.Error())
	}
	if err := again(wardenFilter(ScopeABI, 1)); !errors.Is(err, unix.EBUSY) {
		t.Errorf("a second listener: %v", err)
	}
}

// Before ABI 4, and in a pod, the kernel carries out a bind that was swapped in.
func TestABoundSocketCannotBeMoved(t *testing.T) {
	for name, unbind := range map[string]struct{ before, after func(fd int) }{
		"no port":  {func(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) }, func(int) {}},
		"shutdown": {func(int) {}, func(fd int) { _, _ = unix.Listen(fd, 1), unix.Shutdown(fd, unix.SHUT_RDWR) }},
	} {
		moves := func(bind func(*socket) error) bool {
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			defer unix.Close(fd)
			s := &socket{fd: fd, family: unix.AF_INET}
			unbind.before(fd)
			if err := bind(s); err != nil {
				t.Fatal(err)
			}
			unbind.after(fd)
			return unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 2}}) == nil
		}
		if !moves(func(s *socket) error { return unix.Bind(s.fd, s.onLocalhost(0)) }) {
			t.Errorf("%s: the control stayed", name)
		}
		if moves(func(s *socket) error { return new(sockets).bindAs(s, netip.AddrPortFrom(localhost(), 0)) }) {
			t.Errorf("%s: it moved", name)
		}
	}
}

// The warden takes a call that it does not know for one that names a process.
func TestTheWardenKnowsEachMetadataCall(t *testing.T) {
	for _, call := range append(metadataCalls(), unix.SYS_TRUNCATE) {
		if _, ok := metadataCall(&notification{call: call, pid: uint32(os.Getpid())}); !ok {
			t.Errorf("call %d", call)
		}
	}
}

// confinedBy runs check on a thread of its own, under the rules for a view.
func confinedBy(t *testing.T, mounts []wire.Mount, check func(writable)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good
		rules, err := newRuleset(true)
		if err != nil {
			t.Error(err)
			return
		}
		defer unix.Close(int(rules.fd))
		w, err := rules.grant(mounts)
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules.fd, 0, 0); err != nil || errno != 0 {
			t.Error(err, errno)
			return
		}
		check(w)
	}()
	<-done
}

func TestTheDeepestGrantOrMaskDecides(t *testing.T) {
	if LandlockABI() < MinLandlockABI {
		testenv.Missing(t, "Landlock")
	}
	top, _ := filepath.EvalSymlinks(t.TempDir())
	dirs := []string{top}
	for i := 0; len(dirs) < 15; i++ {
		dirs = append(dirs, dirs[i]+"/a", dirs[i]+"/ab")
	}
	for _, dir := range dirs {
		if os.MkdirAll(dir, 0o755) != nil || os.WriteFile(dir+"/file", nil, 0o644) != nil || os.Symlink(dirs[14], dir+"/link") != nil {
			t.Fatal("cannot make", dir)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var mounts []wire.Mount
		for _, dir := range dirs {
			for _, at := range []string{dir, dir + "/file"} {
				if pick := random.IntN(10); pick < 3 {
					mounts = append(mounts, wire.Mount{Kind: []wire.Kind{wire.Bind, wire.Bind, wire.Mask}[pick], Source: at, Target: at, Writable: pick == 0})
				}
			}
		}
		confinedBy(t, mounts, func(w writable) {
			for _, dir := range dirs {
				file, decides := dir+"/file", wire.Mount{}
				for _, m := range mounts {
					if m.Target == file || strings.HasPrefix(file, m.Target+"/") {
						decides = m
					}
				}
				opens := func(mode int) bool {
					fd, err := unix.Open(file, mode, 0)
					return err == nil && unix.Close(fd) == nil
				}
				handle, _ := unix.Open(file, unix.O_PATH, 0)
				read, write, change := opens(unix.O_RDONLY), opens(unix.O_WRONLY), w.holds(handle)
				if _ = unix.Close(handle); read != (decides.Kind == wire.Bind) || write != decides.Writable || change != write {
					t.Errorf("%s under %+v: read %v, write %v, change %v", file, decides, read, write, change)
				}
			}
		})
	}
}

func TestAGrantFollowsNoLink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(t.TempDir(), link); err != nil {
		t.Fatal(err)
	}
	if _, err := new(ruleset).grant([]wire.Mount{{Kind: wire.Bind, Source: link, Target: link, Writable: true}}); err == nil {
		t.Error("it was granted")
	}
}

func FuzzSocketAddresses(f *testing.F) {
	f.Add([]byte("\x01\x00\x00name"))
	f.Add([]byte("\x01\x00@file\x00rest"))
	f.Add(formatSockaddr(netip.MustParseAddrPort("[::1]:80")))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if name := unixName(raw); name != "" && (name[0] == '@') != (raw[2] == 0) {
			t.Errorf("% x read as %q", raw, name)
		}
		if at, ok := parseSockaddr(raw); ok {
			if again, _ := parseSockaddr(formatSockaddr(at)); again != at {
				t.Errorf("%v comes back as %v", at, again)
			}
		}
	})
}
