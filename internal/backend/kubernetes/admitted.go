package kubernetes

import (
	"cmp"
	"slices"
	"strings"
)

// weakened lists how a pod, as the cluster has admitted it, falls short of the one
// that was asked for. Where it runs, and what it is labelled, are the cluster's to say.
func weakened(asked podSpec, pod *object) (ways []string) {
	note := func(found bool, way string) {
		if found && !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	got := pod.Spec
	note(!isFalse(got.Token), "a service-account token")
	note(!isFalse(got.ServiceLinks), "service links")
	note(got.HostNetwork || got.HostPID || got.HostIPC, "the node's namespaces")
	note(got.SharesProcesses, "a shared process namespace")
	note(got.RestartPolicy != asked.RestartPolicy, "restarts")
	note(asked.RuntimeClass != "" && got.RuntimeClass != asked.RuntimeClass, "another RuntimeClass")
	note(slices.ContainsFunc(got.Volumes, func(v volume) bool { return v.EmptyDir == nil }), "a volume that is not an emptyDir")
	note(len(got.Containers) != 1 || len(got.InitContainers)+len(got.EphemeralContainers) > 0, "other containers")
	want := asked.Containers[0]
	at := slices.IndexFunc(got.Containers, func(c container) bool { return c.Name == want.Name })
	if note(at < 0, "other containers"); at < 0 {
		return ways
	}
	c := got.Containers[at]
	note(c.RestartPolicy != "", "restarts") // even Never, which lets it have rules for restarting
	note(!sameImage(want.Image, c.Image), "another image")
	note(!slices.Equal(c.Command, want.Command) || len(c.Args) > 0, "another command")
	note(!slices.Equal(c.Mounts, want.Mounts) || len(c.Devices) > 0, "other mounts")
	note(len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(v variable) bool { return v.From != nil }), "variables from the cluster's objects")
	note(cmp.Or(c.Lifecycle, c.Liveness, c.Readiness, c.Startup) != nil, "hooks or probes, which run outside the box")
	note(len(c.Ports) > 0, "ports")
	within := func(got, asked quantity) bool { return got.value() > 0 && got.value() <= asked.value()*1.000001 }
	limits, most := c.Resources.Limits, want.Resources.Limits
	note(!within(limits.CPU, most.CPU) || !within(limits.Memory, most.Memory) || !within(limits.Disk, most.Disk), "higher limits")

	// A container's context overrides its pod's.
	own, all := c.Security, got.Security
	caps := cmp.Or(own.Capabilities, &capabilities{})
	note(own.Privileged || !isFalse(own.Escalation) || len(caps.Add) > 0 || !slices.Contains(caps.Drop, "ALL"), "privileges")
	note(!own.ReadOnlyRoot, "a writable root")
	note(own.ProcMount != "" && own.ProcMount != "Default", "an unmasked /proc")
	note(len(all.Sysctls) > 0, "sysctls")
	root := func(id *int64) bool { return id == nil || *id == 0 }
	note(!*cmp.Or(own.NonRoot, all.NonRoot, new(false)) || root(cmp.Or(own.User, all.User)) || root(cmp.Or(own.Group, all.Group)), "root's user or group")
	note(slices.Contains(all.MoreGroups, 0) || all.VolumeGroup != nil && *all.VolumeGroup == 0, "root's user or group")
	note(!slices.Contains([]string{"RuntimeDefault", "Localhost"}, cmp.Or(own.Seccomp, all.Seccomp).Type), "no seccomp profile")
	note(cmp.Or(own.AppArmor, all.AppArmor).Type == "Unconfined" || pod.Metadata.Annotations["container.apparmor.security.beta.kubernetes.io/"+c.Name] == "unconfined", "no AppArmor profile")
	note(!slices.Contains([]string{"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}, cmp.Or(own.SELinux, all.SELinux).Type), "another SELinux type")
	return ways
}

func isFalse(b *bool) bool { return b != nil && !*b }

// sameImage lets a cluster take a pinned image from a mirror of its own.
func sameImage(asked, got string) bool {
	_, digest, pinned := strings.Cut(asked, "@")
	_, other, _ := strings.Cut(got, "@")
	return got == asked || pinned && other == digest
}
