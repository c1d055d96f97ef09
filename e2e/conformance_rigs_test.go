//go:build linux

package e2e

// rig is how the conformance suite starts one backend.
type rig struct {
	name string // as --backend takes it
	// dear says that a start costs too much for each of some 50 runs. The cases then share one warm box.
	dear bool
	// layers must be recorded as enforced, or on another machine as reported.
	layers []string
	// prepare readies a new stage, whose flags hold --backend so far. It may add to
	// s.flags and s.config, call s.setenv, and set s.probe and s.leftovers. A box needs git.
	// Where the machine lacks something, it calls testenv.Missing.
	prepare func(s *stage)
}

// rigs has one line for each backend that builds walls.
func rigs() []rig {
	return []rig{
		{name: "native", layers: []string{"landlock", "seccomp"}},
		{name: "landlock", layers: []string{"landlock", "seccomp"}},
		{name: "container", dear: true, layers: []string{"seccomp", "no_capabilities", "network_namespace", "read_only_root", "image_pin", "pids_limit"}, prepare: prepareContainer},
		{name: "vm", dear: true, layers: []string{"own_kernel", "no_network_device", "host_landlock", "host_seccomp"}, prepare: prepareVM},
		{name: "remote", layers: []string{"landlock", "seccomp"}, prepare: prepareRemote},
		{name: "kubernetes", dear: true, layers: []string{"landlock", "seccomp", "network_closed", "restricted_pod"}, prepare: prepareKubernetes},
	}
}
