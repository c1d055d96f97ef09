package vm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native"
	"cordon/internal/backend/tunnel"
	"cordon/internal/policy"
)

const (
	// stewardName is the only argument of the steward, whose stdin is the tunnel.
	stewardName = "cordon-vm-steward"

	cgroups   = "/sys/fs/cgroup"
	delegated = cgroups + "/steward"
)

// terms are the part of a policy that the native backend needs.
type terms struct {
	Memory          int64
	CPUs            float64
	Pids            int64
	WithoutLandlock bool
}

// startSteward starts it as the user, in a cgroup that is the user's to divide.
// The machine ends with it.
func startSteward(b *bootOrder, stream *os.File) error {
	err := errors.Join(
		os.WriteFile(cgroups+"/cgroup.subtree_control", []byte("+cpu +memory +pids"), 0), os.Mkdir(delegated, 0o755),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1024, Max: 512 << 10}), // as under systemd
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}),
	)
	for _, name := range []string{"", "/cgroup.procs", "/cgroup.threads", "/cgroup.subtree_control"} {
		err = errors.Join(err, os.Chown(delegated+name, b.UID, b.GID))
	}
	group, openErr := os.Open(delegated)
	if err = errors.Join(err, openErr); err != nil {
		return fmt.Errorf("preparing for the steward: %w", err)
	}
	defer group.Close()
	process, err := os.StartProcess(initPath, []string{stewardName}, &os.ProcAttr{
		Env: []string{}, Files: []*os.File{stream, os.Stdout, os.Stderr},
		Sys: &syscall.SysProcAttr{
			Credential:  &syscall.Credential{Uid: uint32(b.UID), Gid: uint32(b.GID)},
			UseCgroupFD: true, CgroupFD: int(group.Fd()),
		},
	})
	if err != nil {
		return fmt.Errorf("starting the steward: %w", err)
	}
	go func() {
		state, _ := process.Wait()
		halt(fmt.Errorf("the steward has ended: %v", state))
	}()
	return nil
}

func steward() {
	err := tunnel.ServeWith(os.Stdin, func(hello []byte) (backend.Guest, error) {
		var t terms
		if err := json.Unmarshal(hello, &t); err != nil {
			return nil, err
		}
		return native.Backend{}.Start(&policy.Policy{
			Limits:          policy.Limits{Memory: policy.Size(t.Memory), CPUs: policy.CPUs(t.CPUs), Pids: policy.Pids(t.Pids)},
			WithoutLandlock: t.WithoutLandlock,
		})
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "cordon's steward:", err)
	}
}
