package kubernetes

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"cordon/internal/fault"
)

// These are the parts of the API's objects that cordon writes or judges.

type metadata struct {
	Name              string            `json:"name,omitempty"`
	UID               string            `json:"uid,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	OwnerReferences   []reference       `json:"ownerReferences,omitempty"`
}

type reference struct {
	UID string `json:"uid"`
}

type manifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       jobSpec  `json:"spec"`
}

type jobSpec struct {
	BackoffLimit int      `json:"backoffLimit"`
	Deadline     int64    `json:"activeDeadlineSeconds"`
	TimeToLive   int64    `json:"ttlSecondsAfterFinished"`
	Template     template `json:"template"`
}

type template struct {
	Metadata metadata `json:"metadata"`
	Spec     podSpec  `json:"spec"`
}

type podSpec struct {
	RestartPolicy       string            `json:"restartPolicy"`
	DNSPolicy           string            `json:"dnsPolicy"`
	Token               *bool             `json:"automountServiceAccountToken"`
	ServiceLinks        *bool             `json:"enableServiceLinks"`
	RuntimeClass        string            `json:"runtimeClassName,omitempty"`
	Nodes               map[string]string `json:"nodeSelector,omitempty"`
	HostNetwork         bool              `json:"hostNetwork,omitempty"`
	HostPID             bool              `json:"hostPID,omitempty"`
	HostIPC             bool              `json:"hostIPC,omitempty"`
	SharesProcesses     bool              `json:"shareProcessNamespace,omitempty"`
	Security            security          `json:"securityContext"`
	Containers          []container       `json:"containers"`
	InitContainers      []container       `json:"initContainers,omitempty"`
	EphemeralContainers []container       `json:"ephemeralContainers,omitempty"`
	Volumes             []volume          `json:"volumes"`
}

// security is a pod's context or a container's.
type security struct {
	NonRoot      *bool         `json:"runAsNonRoot,omitempty"`
	User         *int64        `json:"runAsUser,omitempty"`
	Group        *int64        `json:"runAsGroup,omitempty"`
	MoreGroups   []int64       `json:"supplementalGroups,omitempty"`
	VolumeGroup  *int64        `json:"fsGroup,omitempty"` // is one more of those
	Seccomp      typed         `json:"seccompProfile,omitzero"`
	AppArmor     typed         `json:"appArmorProfile,omitzero"`
	SELinux      typed         `json:"seLinuxOptions,omitzero"`
	Sysctls      []named       `json:"sysctls,omitempty"`
	Privileged   bool          `json:"privileged,omitempty"`
	Escalation   *bool         `json:"allowPrivilegeEscalation,omitempty"`
	ReadOnlyRoot bool          `json:"readOnlyRootFilesystem,omitempty"`
	ProcMount    string        `json:"procMount,omitempty"`
	Capabilities *capabilities `json:"capabilities,omitempty"`
}

type typed struct {
	Type string `json:"type"`
}

type named struct {
	Name string `json:"name"`
}

type capabilities struct {
	Add  []string `json:"add,omitempty"`
	Drop []string `json:"drop"`
}

type container struct {
	Name          string     `json:"name"`
	Image         string     `json:"image"`
	PullPolicy    string     `json:"imagePullPolicy"`
	Command       []string   `json:"command"`
	Args          []string   `json:"args,omitempty"`
	WorkingDir    string     `json:"workingDir"`
	MessagePolicy string     `json:"terminationMessagePolicy"`
	RestartPolicy string     `json:"restartPolicy,omitempty"` // overrides the pod's
	Env           []variable `json:"env,omitempty"`
	EnvFrom       []struct{} `json:"envFrom,omitempty"`
	Ports         []struct{} `json:"ports,omitempty"`
	Devices       []named    `json:"volumeDevices,omitempty"`
	Lifecycle     *struct{}  `json:"lifecycle,omitempty"`
	Liveness      *struct{}  `json:"livenessProbe,omitempty"`
	Readiness     *struct{}  `json:"readinessProbe,omitempty"`
	Startup       *struct{}  `json:"startupProbe,omitempty"`
	Resources     resources  `json:"resources"`
	Security      security   `json:"securityContext"`
	Mounts        []mount    `json:"volumeMounts"`
}

type variable struct {
	Name string    `json:"name"`
	From *struct{} `json:"valueFrom,omitempty"`
}

type resources struct {
	Requests amounts `json:"requests"`
	Limits   amounts `json:"limits"`
}

type amounts struct {
	CPU    quantity `json:"cpu"`
	Memory quantity `json:"memory"`
	Disk   quantity `json:"ephemeral-storage"`
}

type volume struct {
	Name     string    `json:"name"`
	EmptyDir *struct{} `json:"emptyDir"`
}

type mount struct {
	Name string `json:"name"`
	Path string `json:"mountPath"`
}

// object is a Job, a Pod or an Event, as kubectl prints it.
type object struct {
	Kind     string   `json:"kind"`
	Metadata metadata `json:"metadata"`
	Spec     podSpec  `json:"spec"`
	Status   struct {
		Phase string `json:"phase"`
		because
		Conditions []condition `json:"conditions"`
		Containers []struct {
			Name    string `json:"name"`
			ImageID string `json:"imageID"`
			State   state  `json:"state"`
		} `json:"containerStatuses"`
	} `json:"status"`

	// Of an Event.
	because
	Type string `json:"type"`
	Last string `json:"lastTimestamp"`
}

type because struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	because
}

type state struct {
	Waiting    because   `json:"waiting"`
	Running    *struct{} `json:"running"`
	Terminated *struct {
		ExitCode int `json:"exitCode"`
		because
	} `json:"terminated"`
}

// parseList reads the output of `kubectl get -o json`.
func parseList(data []byte) ([]object, error) {
	var list struct {
		Items []object `json:"items"`
	}
	err := json.Unmarshal(data, &list)
	if err != nil {
		return nil, fault.New("kubectl printed something that is not a list of objects: %s", plain(err.Error()))
	}
	if list.Items == nil { // which must not pass for a Job that has gone
		return nil, fault.New("kubectl printed something that is not a list of objects")
	}
	return list.Items, nil
}

// condition returns the one of a type that has a status, or nil.
func (o *object) condition(kind, status string) *condition {
	for i, c := range o.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return &o.Status.Conditions[i]
		}
	}
	return nil
}

// box returns the state of a pod's container, and the image that it has.
func (o *object) box() (s state, imageID string) {
	for _, c := range o.Status.Containers {
		if c.Name == containerName {
			return c.State, c.ImageID
		}
	}
	return s, ""
}

// quantity is a number as the API spells it, which it may spell anew.
type quantity string

// value is 0 for one that is absent or malformed.
func (q quantity) value() float64 {
	number, scale := string(q), 1.0
	if rest, ok := strings.CutSuffix(number, "m"); ok {
		number, scale = rest, 0.001
	}
	for i, unit := range []string{"k", "M", "G", "T", "P", "E"} {
		if rest, ok := strings.CutSuffix(string(q), unit); ok {
			number, scale = rest, math.Pow(1000, float64(i+1))
		} else if rest, ok := strings.CutSuffix(string(q), strings.ToUpper(unit)+"i"); ok {
			number, scale = rest, math.Pow(1024, float64(i+1))
		}
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || !(value > 0) {
		return 0
	}
	return value * scale
}
