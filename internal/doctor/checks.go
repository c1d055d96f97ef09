package doctor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/guest"
	"cordon/internal/hostpath"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/signing"
)

func (l *lab) namespaces() Finding {
	result, err := l.run(policy.Limits{}, "start", "")
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("a box started, but a program in it ended with status %d", result.Code)
	}
	if err != nil {
		return failed("namespaces", err)
	}
	return Finding{Name: "namespaces", State: Holds, Detail: "user, mount, PID, IPC, UTS, cgroup and network; no capabilities; no new privileges"}
}

// landlock comes first, so that the other layers can be tried without it. Each
// run in which it is in force proves it on a file.
func (l *lab) landlock(waived bool) Finding {
	abi := guest.LandlockABI()
	f := Finding{Name: "landlock", State: Holds, Detail: fmt.Sprintf("ABI %d; a file outside its rules was refused", abi)}
	if l.withoutLandlock = waived || abi < guest.MinLandlockABI; l.withoutLandlock {
		f.State, f.Detail, f.Lost = Reduced, "waived by your configuration", "the second wall around the view"
		if !waived {
			f.State, f.Detail = Failed, fmt.Sprintf("the kernel offers ABI %d, so runs are refused", abi)
			f.Fix = "use Linux 5.19 or later with landlock in its lsm= list, or run with --without-landlock"
		}
		return f
	}
	if result, _ := l.run(policy.Limits{}, "start", ""); result.Layers["landlock"] != backend.Enforced {
		return failed(f.Name, fmt.Errorf("ABI %d is offered, but no box started to try it in", abi))
	}
	const unixSockets = 9
	if abi < unixSockets {
		f.State, f.Fix = Reduced, fmt.Sprintf("use a kernel with Landlock ABI %d, or keep sockets out of those directories", unixSockets)
		f.Lost = "a host's Unix socket can be reached if it lies in a toolchain, a --read or --write path, or a direct workspace"
	}
	return f
}

func (l *lab) seccomp() Finding {
	return l.refuses("seccomp", "namespace", "", "a new namespace was refused")
}

func (l *lab) files() Finding {
	return l.refuses("files", "read", l.decoy(), "a file in the home directory was out of sight")
}

func (l *lab) network() Finding {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return failed("network", fmt.Errorf("could not be tried: %w", err))
	}
	defer listener.Close()
	return l.refuses("network", "dial", listener.Addr().String(), "a server on the host's loopback was out of reach")
}

func (l *lab) workspace() Finding {
	const name = "workspace"
	result, err := l.run(policy.Limits{}, "edit", "")
	if err != nil {
		return failed(name, err)
	}
	if _, err := os.Stat(l.Root + "/dir/file"); err != nil || result.Code != 0 || result.Pending.Empty() {
		return failed(name, errors.New("an edit and a directory rename were not held for review"))
	}
	if len(l.notes) > 0 {
		return Finding{
			Name: name, State: Reduced, Detail: "edits are held for review, in a copy: the kernel refuses an overlay here",
			Lost: "speed: each run first brings a copy of the project up to date",
			Fix:  "set XDG_STATE_HOME to a place on ext4, XFS or Btrfs",
		}
	}
	return Finding{Name: name, State: Holds, Detail: "an edit and a directory rename were held on an overlay"}
}

// limit checks that a probe which succeeds with no limit fails under one.
func (l *lab) limit(name, flag string, limits policy.Limits, probe, detail string) Finding {
	result, err := l.run(limits, probe, "")
	if err != nil {
		return Finding{Name: name, State: Reduced, Detail: err.Error(), Lost: "a run with " + flag + " is refused", Fix: fault.HintOf(err)}
	}
	if probe == "start" {
		return Finding{Name: name, State: Holds, Detail: detail}
	}
	if control, err := l.run(policy.Limits{}, probe, ""); err != nil || control.Code != 0 {
		return failed(name, errors.New("could not be tried: the probe fails with no limit too"))
	}
	if result.Code == 0 {
		return failed(name, errors.New("a probe went past the limit"))
	}
	return Finding{Name: name, State: Holds, Detail: detail}
}

func (l *lab) pids() Finding {
	// Asking for a limit may rearrange cgroups, so the default is tried first.
	plain, _ := l.run(policy.Limits{}, "start", "")
	f := l.limit("pids", "--pids", policy.Limits{Pids: probeProcesses / 2}, "fork", "a fork past the limit was refused")
	if f.State != Failed && plain.Layers["pids_limit"] != backend.Enforced {
		f.State, f.Lost = Reduced, strings.TrimPrefix(f.Lost+"; the default limit on processes does not apply", "; ")
	}
	return f
}

func (l *lab) memory() Finding {
	return l.limit("memory", "--memory", policy.Limits{Memory: probeMemory / 2}, "allocate", "a process past the limit was killed")
}

func (l *lab) cpus() Finding {
	return l.limit("cpus", "--cpus", policy.Limits{CPUs: 1}, "start", "a box ran in a cgroup with a quota")
}

func (l *lab) log() Finding {
	trust, err := signing.Config{Own: box.KeyPath(l.Host)}.Trust()
	if err != nil {
		return failed("log", err)
	}
	report, err := journal.VerifyDir(l.Box(&policy.Policy{Box: policy.DefaultBox}, nil).Path, trust)
	if err == nil && report.Problem != nil {
		err = errors.New(report.Problem.Reason)
	}
	if err != nil {
		return failed("log", err)
	}
	return Finding{Name: "log", State: Holds, Detail: fmt.Sprintf("the %d records of these trials were sealed, and verify", report.Records)}
}

func gitProgram() Finding {
	const lost, fix = "commits cannot be brought out of a box; files can", "install git 2.31 or later"
	path, err := hostpath.Find("git")
	if err != nil {
		return Finding{Name: "git", State: Reduced, Detail: "not on PATH", Lost: lost, Fix: fix}
	}
	if err := git.Usable(); err != nil {
		return Finding{Name: "git", State: Reduced, Detail: err.Error(), Lost: lost, Fix: fix}
	}
	return Finding{Name: "git", State: Holds, Detail: path}
}

// project says how a run would go in the working directory.
func project(here *box.Box) Finding {
	var notes []string
	here.Notify = func(line string) { notes = append(notes, line) }
	if _, err := here.Plan(nil); err != nil {
		return Finding{Name: "project", State: Reduced, Detail: err.Error(), Lost: "a run in this directory is refused", Fix: fault.HintOf(err)}
	}
	return Finding{Name: "project", State: Holds, Detail: strings.Join(append([]string{here.Root}, notes...), "; ")}
}
