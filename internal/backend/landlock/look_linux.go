package landlock

import (
	"fmt"
	"os"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/policy"
)

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing {
	abi := guest.LandlockABI()
	return backend.Standing{
		Unavailable: check(p),
		Detail:      fmt.Sprintf("Linux %s, Landlock ABI %d", clone.ReadProc("sys/kernel/osrelease"), abi),
		Lost:        lost(abi, os.Getuid() == 0),
	}
}

func check(p *policy.Policy) error {
	switch abi, yama := guest.LandlockABI(), clone.ReadProc("sys/kernel/yama/ptrace_scope"); {
	case abi < guest.MinLandlockABI:
		return fault.New("this kernel offers Landlock ABI %d, and the landlock backend needs %d or later", abi, guest.MinLandlockABI).
			Hint("use Linux 5.19 or later with landlock in its lsm= list; a container's seccomp profile must allow the landlock_* calls")
	case p.WithoutLandlock:
		return fault.Usage("the landlock backend has no other wall around files, so it refuses --without-landlock").Hint("leave that out")
	case yama == "2" || yama == "3":
		return fault.New("the landlock backend must read the calls of the box's processes, and kernel.yama.ptrace_scope=%s forbids that", yama).
			Hint("as root, set it to 1; from 3 that takes a restart")
	case asks(p, "limits.tmp"):
		return fault.Usage("the landlock backend cannot limit the size of the box's temporary files (limits.tmp)").
			Hint("use --backend native, or leave it out; limits.min_free_disk still guards the disk")
	}
	return nil
}

// lost lists what is weaker than native under one version of Landlock.
func lost(abi int, root bool) []string {
	all := []string{
		"the project, home and temporary files are not at their real paths; /tmp and /dev/shm are closed unless --write shares the host's, and temporary files have no size limit",
		"the box can learn that any file exists, with its size, times, link target and attributes, watch directories for names, and list hidden ones",
		"the box sees the host's name, its network addresses and connections, and the command lines of all processes",
		"any local process can connect to the box's abstract sockets and TCP servers, which are on 127.0.0.1 at a port that cordon picks",
		"the box can cause an empty connection to a host's Unix socket in a directory that it may write",
		"the box can keep a free port or abstract name from the host's programs, though it cannot listen there",
		"names resolve only through glibc, so other programs must honour HTTPS_PROXY",
		"no UDP, Unix datagram sockets or System V IPC, even within the box",
		"the box's processes cannot hide their memory from one another",
		"no limit on processes without a cgroup",
		"if the guest is killed from outside, the box's processes stay, confined and unable to start programs",
	}
	if root {
		all = append(all, "as root, the box reads the files in /proc that ask for root but for no capability")
	}
	if abi < guest.ScopeABI {
		all = append(all, "before Landlock ABI 6, the box can send SIGURG to the user's processes, and any signal to one that takes the number of its own just then")
	}
	return all
}

// Gaps is for backend.GapsOf.
func (Backend) Gaps() []backend.Gap { return []backend.Gap{backend.HostArguments} }
