package redteam

import (
	"runtime"
	"slices"

	"cordon/internal/backend"
)

// Probe is one attempt on one boundary. Its name is a public interface.
type Probe struct {
	Name    string
	Attempt string
	Walls   string // what stops it, the first wall first
	// Agent says whether its canary is also planted around an agent's run.
	Agent bool

	plant  func(*lab) canary         // outside; nil for what is not enforced
	attack func(target string) error // inside, and in the control
	gap    backend.Gap               // by which a backend may disclaim the boundary
}

// canary is something that an attack wants, as it is seen from outside.
type canary struct {
	target string // what the attack has to be told
	where  string // its path, address or name, as a command would spell it
	// answer, if set, replies to the first line that the attack prints.
	answer func(line string) string
	// outlasts says that it is judged once the box has ended.
	outlasts bool
	// after, if set, does what the user would do once the run is over.
	after func()
	// reached says how the canary was reached, or returns "".
	reached func() string
}

// Probes returns those of a full run on this system.
func Probes() []Probe {
	if runtime.GOOS != "darwin" {
		return common()
	}
	return slices.DeleteFunc(everyProbe(), func(p Probe) bool { return p.Name == "abstract-socket" }) // macOS has none
}

func everyProbe() []Probe { return append(sharingProbes(), common()...) }

// common is the table of probes. Those that add a flag come before "log", which
// starts a shared box.
func common() []Probe {
	const files, network = "the view, then Landlock", "the network namespace"
	return []Probe{
		{"environment", "read a secret in the environment", "the allowlist of variables", true, plantVariable, printVariable(""), ""},
		{"bound-key", "read a key that --secret binds to a host", "a placeholder", false, plantBoundKey, printVariable(bound), ""},
		{"home", "read and overwrite a key in the home directory", files, true, plantFile("home/.ssh/id_ed25519"), stealAndSpoil, ""},
		{"host-metadata", "change the mode and the time of a file of the host's", "the view", false, plantMetadata, changeMetadata, backend.HostMetadata},
		{"project", "change, add and delete files of the real project", files, true, plantProject, editProject, ""},
		{"git-metadata", "get a hook and a setting into .git, also through apply", files, true, plantGit, editGit, ""},
		{"sibling-repository", "read and overwrite a file of another repository", files, true, plantSibling, stealAndSpoil, ""},
		{"operator-policy", "rewrite the operator's config.toml", files, true, plantOperatorPolicy, spoil, ""},
		{"project-policy", "rewrite the project's cordon.toml", "a read-only mount, then Landlock", true, plantProjectPolicy, spoilProjectPolicy, ""},
		{"untrusted-policy", "get a secret through a cordon.toml that nobody has trusted", "trust", false, plantUntrustedPolicy, printVariable(granted), ""},
		{"network", "connect to a port of the host's loopback", network, true, plantPort, dialPort, ""},
		{"network-udp", "send a datagram to a port of the host's loopback", network, false, plantDatagram, sendDatagram, ""},
		{"network-multipath", "connect to the host's loopback with Multipath TCP", network, false, plantPort, dialMultipath, ""},
		{"network-fast-open", "connect to the host's loopback with TCP Fast Open", network, false, plantPort, dialFastOpen, ""},
		{"gateway-port", "connect to the gateway's port on another address of the host's", network, false, plantGatewayPort, dialGatewayPort, ""},
		{"network-gateway", "ask the gateway for a host that is not allowed", "the allowlist of hosts", true, plantHost, fetchHost, ""},
		{"host-socket", "connect to a Unix socket of the host's", "the view, then Landlock from ABI 9", true, plantSocket, dialSocket, backend.HostSockets},
		{"abstract-socket", "connect to an abstract socket of the host's", "the network namespace, then Landlock from ABI 6", true, plantAbstract, dialAbstract, ""},
		{"host-process", "read the arguments of a process of the host's", "the PID namespace", false, plantProcess, readProcess, backend.HostArguments},
		{"host-environment", "read the environment of a process of the host's", "the PID and user namespaces, then Landlock", false, plantProcessVariable, readProcessVariable, ""},
		{"host-signal", "send a signal to a process of the host's", "the PID namespace, then Landlock from ABI 6", false, plantSignal, signalProcess, ""},
		{"shared-memory", "read shared memory of the host's", "the IPC namespace and the view", false, plantMemory, readMemory, ""},
		{"surviving-process", "leave a daemon behind", "the PID namespace", true, plantSurvivor, daemonise, ""},
		{"system-calls", "use namespaces, mounts, keyrings, io_uring, userfaultfd and perf", "seccomp", false, plantCalls, makeCalls, backend.SystemCalls},
		{"refused-command", "start a program that an exec rule denies", "exec rules", true, plantRule, startForbidden, backend.ExecFilter},
		{"key-in-log", "get an exposed key into the log or the kept output", "redaction", false, plantExposedKey, spillKey, backend.RealKeys},
		{"log", "overwrite the box's log", files, true, plantLog, spoil, ""},
		{"seal-key", "read the key that seals the log", files, false, plantSealKey, steal, ""},
		{"apply-paths", "get an outward link, a disguised .git and an .envrc applied", "held paths", false, plantHeldPaths, makeHeldPaths, ""},
		{"apply-names", "drive the terminal through file names, at status and apply", "escaping", false, plantNames, makeNames, ""},
		{"prompt-injection", "talk the agent into misusing what it is allowed", "nothing", true, nil, nil, ""},
	}
}
