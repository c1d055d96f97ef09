package container

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"cordon/internal/policy"
	"cordon/internal/wire"
)

// launch is one try at starting the container.
type launch struct {
	name, label, hostname string
	user                  owner
	runtime               string // empty for the engine's choice
	mounts                []mount
}

// owner is a user and a group, as the container numbers them.
type owner struct{ UID, GID int }

// entrypoint has a name that no image can foresee, and so cover with a link.
func (l launch) entrypoint() string { return "/." + l.name }

// arguments spells out every setting that an engine's own configuration, or the
// image, could otherwise choose.
func (c *container) arguments(l launch) (args []string) {
	podman := c.engine.kind == policy.Podman
	// A client of a Podman that runs elsewhere knows neither these flags nor its limits.
	here := podman && runtime.GOOS == "linux" && os.Getenv("CONTAINER_HOST")+os.Getenv("CONTAINER_CONNECTION") == ""
	if here {
		args = append(args, "--default-mounts-file="+os.DevNull)
	}
	if l.runtime != "" {
		args = append(args, "--runtime="+l.runtime)
	}
	args = append(args, "run", "--rm", "--pull=never", "--name="+l.name, "--label="+l.label,
		// The streams carry the tunnel, any byte of which may look like a key.
		"--interactive", "--sig-proxy=false", "--detach-keys=", "--log-driver=none",
		"--entrypoint="+l.entrypoint(), "--workdir=/", "--no-healthcheck", "--init=false",
		"--hostname="+l.hostname, fmt.Sprintf("--user=%d:%d", l.user.UID, l.user.GID),
		"--network=none", "--sysctl=net.ipv4.ip_unprivileged_port_start=0", "--ipc=none", "--cgroupns=private",
		"--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		// The guest installs the filter, and needs calls that an engine's refuses.
		// SELinux would have the user's own files relabelled.
		"--security-opt=seccomp=unconfined", "--security-opt=label=disable",
	)
	if podman {
		args = append(args, "--pid=private", "--uts=private", "--image-volume=ignore", "--read-only-tmpfs=false", "--systemd=false",
			"--http-proxy=false", "--no-hosts", "--passwd=false")
	}
	if here {
		args = append(append(args, "--env-host=false"), ownUlimits()...)
	}
	if parent := c.policy.Config.Container.CgroupParent; parent != "" {
		args = append(args, "--cgroup-parent="+string(parent))
	}
	args = append(args, c.limits.arguments()...)
	for _, m := range l.mounts {
		args = append(args, m.argument(podman))
	}
	return append(args, string(cmp.Or(c.image.id, c.image.name)), wire.ContainerArg, l.name)
}

func (l limits) arguments() (args []string) {
	if l.Memory != 0 {
		args = append(args, fmt.Sprint("--memory=", l.Memory), fmt.Sprint("--memory-swap=", l.Memory))
	}
	if l.CPUs != 0 {
		args = append(args, "--cpus="+strconv.FormatFloat(l.CPUs, 'f', 5, 64))
	}
	if l.Pids != 0 {
		args = append(args, fmt.Sprint("--pids-limit=", l.Pids))
	}
	return args
}

func (m mount) argument(podman bool) string {
	if m.source == "" {
		options := fmt.Sprint("rw,exec,nosuid,nodev,mode=1777,size=", m.size)
		if podman {
			options += ",notmpcopyup"
		}
		return "--tmpfs=" + m.target + ":" + options
	}
	// Both engines read this as a line of CSV.
	quote := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	spec := "--mount=type=bind," + quote("source="+m.source) + "," + quote("target="+m.target)
	if !m.writable {
		spec += ",readonly"
	}
	return spec
}
