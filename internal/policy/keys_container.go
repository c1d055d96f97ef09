package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// ContainerKeys is the [container] table. It is the operator's, since it says
// what runs on the host and what is given up.
type ContainerKeys struct {
	Engine        Engine       `toml:"engine" class:"operator" flag:"engine" doc:"What runs the container: podman or docker." unset:"the first on PATH"`
	UnpinnedImage *bool        `toml:"unpinned_image" class:"operator" flag:"unpinned-image" doc:"Accept an image that is named by a tag. The log records the waiver, and the id of the image that ran."`
	WithoutLimits []LimitName  `toml:"without_limit" class:"operator" flag:"without-limit" doc:"Limits to give up, for an engine that cannot enforce them: memory, cpus, pids."`
	CgroupParent  CgroupParent `toml:"cgroup_parent" class:"operator" doc:"The cgroup, or systemd slice, beneath which the engine puts a container." unset:"the engine's"`
}

// Engine is a program that runs containers.
type Engine string

// The engines.
const (
	Podman Engine = "podman"
	Docker Engine = "docker"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Engine) UnmarshalText(b []byte) error {
	if *e = Engine(strings.ToLower(string(b))); *e != Podman && *e != Docker {
		return fmt.Errorf("%q is not an engine: use podman or docker", b)
	}
	return nil
}

// LimitName is one of a container's limits, as its flag spells it.
type LimitName string

// The limits that a container always has.
const (
	MemoryLimit LimitName = "memory"
	CPULimit    LimitName = "cpus"
	PidsLimit   LimitName = "pids"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *LimitName) UnmarshalText(b []byte) error {
	if *n = LimitName(strings.ToLower(string(b))); !slices.Contains([]LimitName{MemoryLimit, CPULimit, PidsLimit}, *n) {
		return fmt.Errorf("%q is not a limit: use memory, cpus or pids", b)
	}
	return nil
}

// CgroupParent is the argument of an engine's --cgroup-parent.
type CgroupParent string

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *CgroupParent) UnmarshalText(b []byte) error {
	name := string(b)
	if path.Clean(name) != name || !path.IsAbs(name) && !strings.HasSuffix(name, ".slice") {
		return fmt.Errorf("%q is not a cgroup: write it as /agents or agents.slice", b)
	}
	*c = CgroupParent(name)
	return nil
}
