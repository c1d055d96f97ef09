package kubernetes

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"cordon/internal/policy"
	"cordon/internal/wire"
)

// StoreDir holds the box's files in a pod.
const StoreDir = "/cordon"

// What a pod is made of.
const (
	containerName = "box"
	program       = "/usr/local/bin/cordon"
	podUser       = 65532

	// timeToLive lets a person look at a Job that has ended with no supervisor.
	timeToLive = 10 * time.Minute
)

// The arguments with which cordon is one of a pod's own processes.
const (
	stewardArg = "pod-steward"
	relayArg   = "pod-relay"
	probeArg   = "pod-probe"
)

// The labels of a Job and its pod.
const (
	managerLabel      = "app.kubernetes.io/managed-by"
	installationLabel = "cordon/installation"
	boxLabel          = "cordon/box"
	jobLabel          = "cordon/job"
)

// terms are all that a steward is told when it starts. Anyone who can list pods
// reads them.
type terms struct {
	// Version is read first, by a cordon of any age.
	Version string `json:"version"`
	// Supervisor is the public key of the only caller that is heard.
	Supervisor []byte        `json:"supervisor"`
	Wait       time.Duration `json:"wait"`
	Lease      time.Duration `json:"lease"`
	Keep       time.Duration `json:"keep"`
}

// version changes with the terms, and with what the guest speaks.
func version() string { return "1." + strconv.Itoa(wire.Version) }

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

// manifest describes the Job. Nothing of the run is in it but its limits.
func (j *job) manifest(p *policy.Policy, keys policy.KubernetesKeys) (manifest, error) {
	told, err := json.Marshal(terms{version(), j.public(), time.Duration(keys.Wait), time.Duration(keys.Lease), time.Duration(keys.Keep)})
	box := string(j.Box)
	labels := map[string]string{
		managerLabel: "cordon", installationLabel: j.Installation, jobLabel: j.name,
		boxLabel: strings.Trim(box[:min(len(box), 63)], "._-"),
	}
	pod := podSpec{
		RestartPolicy: "Never", DNSPolicy: "Default", Token: new(false), ServiceLinks: new(false), RuntimeClass: string(keys.RuntimeClass),
		Security: security{NonRoot: new(true), User: new(int64(podUser)), Group: new(int64(podUser)), Seccomp: typed{"RuntimeDefault"}},
		Nodes:    map[string]string{"kubernetes.io/os": "linux"},
		Volumes:  []volume{{"store", &struct{}{}}, {"tmp", &struct{}{}}},
		Containers: []container{{
			Name: containerName, Image: string(keys.Image), PullPolicy: "IfNotPresent",
			Command: []string{program, stewardArg, string(told)}, WorkingDir: "/",
			// The steward's last words come with the pod's status, and need no right to its log.
			MessagePolicy: "FallbackToLogsOnError",
			Resources:     resourcesOf(p, keys),
			Security:      security{Escalation: new(false), ReadOnlyRoot: true, Capabilities: &capabilities{Drop: []string{"ALL"}}},
			Mounts:        []mount{{"store", StoreDir}, {"tmp", "/tmp"}},
		}},
	}
	// An autoscaler that moved the pod would end the run.
	stay := map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
	return manifest{"batch/v1", "Job", metadata{Name: j.name, Labels: labels}, jobSpec{
		Deadline: seconds(time.Duration(keys.Deadline)), TimeToLive: seconds(timeToLive),
		Template: template{metadata{Labels: labels, Annotations: stay}, pod},
	}}, err
}

// resourcesOf requests all the memory, since a pod above its request is the first
// to be evicted, and a quarter of the rest, since an agent mostly waits.
func resourcesOf(p *policy.Policy, keys policy.KubernetesKeys) resources {
	usual := policy.Kubernetes.DefaultLimits()
	memory, disk := int64(cmp.Or(p.Limits.Memory, usual.Memory)), int64(keys.Disk)
	milli := int64(math.Round(1000 * float64(cmp.Or(p.Limits.CPUs, usual.CPUs))))
	spell := func(n int64, unit string) quantity { return quantity(strconv.FormatInt(max(n, 1), 10) + unit) }
	return resources{
		Requests: amounts{spell(milli/4, "m"), spell(memory, ""), spell(disk/4, "")},
		Limits:   amounts{spell(milli, "m"), spell(memory, ""), spell(disk, "")},
	}
}
