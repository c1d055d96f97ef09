package guest

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// exported reports whether target lies in wire.Setup.Export.
func exported(export, target string) bool {
	return export != "" && strings.HasPrefix(target, export+"/")
}

// forkExporter returns the way to start the file server of a wire.Setup.Export,
// from a thread that is confined for it alone. It has the rights over the
// exported files that a command in a box would have.
func (g *guest) forkExporter(chroots bool) forkExec {
	return func(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
		s := g.runs.exporting
		if s == nil {
			return 0, errors.New("the box exports nothing")
		}
		if chroots {
			attr.Sys.AmbientCaps = []uintptr{unix.CAP_SYS_CHROOT, unix.CAP_SETPCAP}
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread() // for good, so that the thread ends with this
			if err = step("confining the file server", confineExporter(s, attr.Sys.AmbientCaps)); err == nil {
				pid, err = syscall.ForkExec(path, argv, attr)
			}
		}()
		<-done
		return pid, err
	}
}

func confineExporter(s *wire.Setup, keep []uintptr) error {
	rules, err := exporterRules(s)
	if err != nil {
		return err
	}
	var sets [2]unix.CapUserData
	for capability := uintptr(0); ; capability++ {
		if slices.Contains(keep, capability) {
			sets[0].Permitted |= 1 << capability
		} else if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	if err := errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	); err != nil {
		return err
	}
	if _, err := rules.enforce(); err != nil {
		return err
	}
	_, err = seccomp(exporterFilter(), 0)
	return err
}

// exporterRules grant nothing on a process's part of /proc: a server that can be
// led out of the export must not hand over its own memory.
func exporterRules(s *wire.Setup) (*ruleset, error) {
	rules, err := newRuleset(s.Landlock)
	if err != nil {
		return nil, err
	}
	grants := map[string]uint64{s.Export: mayWrite, "/proc/sys": mayRead} // the mounts say what is read-only
	for _, m := range s.Mounts {
		if m.Kind == wire.Bind && !exported(s.Export, m.Target) {
			grants[m.Target] = mayRead
		}
	}
	for path, rights := range grants {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err == nil {
			err = errors.Join(rules.allow(fd, rights), unix.Close(fd))
		}
		if err != nil {
			return nil, step(path, err)
		}
	}
	return rules, nil
}

// exporterFilter refuses what a box's does, but for chroot, and every new socket:
// nobody judges its connections, and the export may hold a socket of the host's.
func exporterFilter() program {
	const number, arch, arg0 = 0, 4, 16 // in struct seccomp_data
	var p program
	p.load(arch)
	p.unless(auditArch, unix.SECCOMP_RET_KILL_PROCESS)
	p.load(number)
	p.when(unix.BPF_JGT, lastKnownCall, absent)
	p.oneOf(slices.DeleteFunc(refusedCalls(), func(call uint32) bool { return call == unix.SYS_CHROOT }), refuse)
	p.oneOf([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR, unix.SYS_CONNECT}, refuse)
	p.oneOf(absentCalls(), absent)
	for call, flags := range map[uint32]uint32{unix.SYS_CLONE: newNamespaces, unix.SYS_UNSHARE: newNamespaces | unix.CLONE_NEWTIME} {
		p.call(call, func(p *program) {
			p.load(arg0)
			p.when(unix.BPF_JSET, flags, refuse)
		})
	}
	// virtiofsd insists on dropping the user's groups, which only root may do. It
	// is told that it has, and keeps them as any command in a box does.
	p.when(unix.BPF_JEQ, unix.SYS_SETGROUPS, unix.SECCOMP_RET_ERRNO)
	p.answer(allow)
	return p
}
