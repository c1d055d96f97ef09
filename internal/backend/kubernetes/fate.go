package kubernetes

import (
	"cmp"
	"context"
	"slices"

	"cordon/internal/backend/hosttool"
	"cordon/internal/fault"
	"cordon/internal/text"
)

// sight is a Job and its pod at one moment. Either is nil if it is not there.
type sight struct{ job, pod *object }

func (j *job) look(ctx context.Context) (sight, error) {
	out, err := j.ask(ctx, nil, "get", "jobs.batch,pods", "--selector="+installationLabel+"="+j.Installation+","+jobLabel+"="+j.name, "--output=json")
	if err != nil {
		return sight{}, err
	}
	items, err := parseList(out)
	return j.pick(items), err
}

// pick passes over what has only copied the labels.
func (j *job) pick(items []object) (s sight) {
	for i, o := range items {
		if o.Kind == "Job" && o.Metadata.Name == j.name {
			s.job = &items[i]
		}
	}
	for i, o := range items {
		owned := s.job != nil && slices.Contains(o.Metadata.OwnerReferences, reference{s.job.Metadata.UID})
		if o.Kind == "Pod" && (j.Pod == "" && owned || j.Pod != "" && o.Metadata.Name == j.Pod) {
			s.pod = &items[i]
		}
	}
	return s
}

// The status of a steward that was given the terms of another version, or a SIGKILL.
const (
	exitVersion = 3
	exitKilled  = 137
)

// ended returns the cause and the fix if the pod will never run again.
func (j *job) ended(s sight) error {
	if s.pod == nil && s.job != nil && j.Pod == "" && s.job.condition("Failed", "True") == nil {
		return nil // it is yet to be made
	}
	if s.pod != nil {
		if box, _ := s.pod.box(); box.Terminated == nil && s.pod.Status.Phase != "Failed" && s.pod.Status.Phase != "Succeeded" {
			return nil
		}
	}
	if cause := j.ending(s); cause != nil {
		return cause
	}
	box, _ := s.pod.box()
	switch end := box.Terminated; {
	case end == nil:
		return fault.New("the pod of Job %s has failed: %s", j.name, plain(s.pod.Status.Reason+": "+s.pod.Status.Message)).Hint("run it again; the node would not take it, or lost it")
	case end.Reason == "OOMKilled":
		return fault.New("the pod of Job %s ran out of memory%s", j.name, s.memoryLimit()).Hint("give it more with --memory")
	case end.ExitCode == 0:
		return fault.New("the pod of Job %s has ended, as it had no supervisor for too long", j.name).Hint("kubernetes.keep says how long it waits for its work to be fetched")
	case end.ExitCode == exitVersion, end.ExitCode == 2 && hosttool.Mentions(end.Message, stewardArg):
		return fault.New("the cordon in the image is of another version than this one: %s", plain(end.Message)).Hint("%s", imageHint)
	case end.Reason == "StartError", end.Reason == "ContainerCannotRun", hosttool.Mentions(end.Message, "exec format error"):
		return fault.New("the pod cannot start %s: %s", program, plain(end.Message)).Hint("%s", imageHint)
	case end.ExitCode == exitKilled: // a runtime does not always notice that it was for memory
		return fault.New("the pod of Job %s was killed, and the cluster does not say by what", j.name).Hint("if it was for memory, give it more with --memory")
	default:
		return fault.New("cordon in the pod of Job %s ended with status %d: %s", j.name, end.ExitCode, plain(cmp.Or(end.Message, end.Reason, "it gave no cause")))
	}
}

const imageHint = "build the image with this cordon, for the node's processor; deploy/kubernetes in cordon's source does"

// ending returns the cause if the cluster is taking the pod away, or has done so.
func (j *job) ending(s sight) error {
	if s.job != nil {
		if c := cmp.Or(s.job.condition("Failed", "True"), s.job.condition("FailureTarget", "True")); c != nil && c.Reason == "DeadlineExceeded" {
			return fault.New("the Job %s is past its deadline, and the cluster has ended it", j.name).Hint("raise kubernetes.deadline")
		}
	}
	var eviction because
	if s.pod != nil {
		if c := s.pod.condition("DisruptionTarget", "True"); s.pod.Status.Reason == "Evicted" {
			eviction = s.pod.Status.because
		} else if c != nil {
			eviction = c.because
		}
	}
	switch said := plain(cmp.Or(eviction.Message, eviction.Reason)); {
	case hosttool.Mentions(said, "ephemeral", "emptydir"):
		return fault.New("the pod of Job %s was evicted: %s", j.name, said).Hint("raise kubernetes.disk, or write less")
	case said != "":
		return fault.New("the pod of Job %s was evicted: %s", j.name, said).Hint("run it again; the cluster wanted the node or its room")
	case s.job == nil:
		return fault.New("the Job %s has been deleted, by someone or by its time to live", j.name).Hint("run it again")
	case s.pod == nil || s.pod.Metadata.DeletionTimestamp != "":
		return fault.New("the pod of Job %s was evicted or deleted", j.name).Hint("run it again; this may say why:\n  %s", j.spell("get", "events"))
	}
	return nil
}

// memoryLimit spells the pod's, to end a sentence.
func (s sight) memoryLimit() string {
	for _, c := range s.pod.Spec.Containers {
		if bytes := c.Resources.Limits.Memory.value(); c.Name == containerName && bytes > 0 && bytes < 1<<62 {
			return ", at its limit of " + text.Size(int64(bytes))
		}
	}
	return ""
}

// delay is why a pod does not run yet.
type delay struct {
	why, fix string
	final    bool // waiting would not mend it
}

// delayOf reads the statuses. Its zero value leaves the cause to the events.
func (j *job) delayOf(pod *object) delay {
	if pod == nil {
		return delay{}
	}
	if c := pod.condition("PodScheduled", "False"); c != nil {
		return delay{why: "it cannot be scheduled: " + plain(cmp.Or(c.Message, c.Reason)), fix: "ask for less with --memory, --cpus or kubernetes.disk, or raise kubernetes.wait for a cluster that grows"}
	}
	box, _ := pod.box()
	// Many pods at once make a node or a registry busy, and the kubelet tries again.
	busy := hosttool.Mentions(box.Waiting.Message, "qps exceeded", "too many requests", "toomanyrequests", "service unavailable", "deadline exceeded", "failed to reserve container name")
	switch w := box.Waiting; w.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		// An older kubelet's back-off has no cause in it. Its next try has.
		if busy || w.Reason == "RegistryUnavailable" || w.Reason == "ImagePullBackOff" && !hosttool.Mentions(w.Message, "errimagepull") {
			return delay{why: "the node cannot pull the image yet: " + plain(cmp.Or(w.Message, w.Reason))}
		}
		return delay{"the node cannot pull the image: " + plain(cmp.Or(w.Message, w.Reason)),
			"push the image where the nodes can reach it; a private registry needs imagePullSecrets on the namespace's default service account", true}
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		return delay{"the node cannot make its container: " + plain(cmp.Or(w.Message, w.Reason)), map[bool]string{false: imageHint}[busy], !busy}
	}
	return delay{}
}

// delayIn reads the events of the pod or, while there is none, of the Job. Only
// those show that a pod was refused.
func (j *job) delayIn(events []object) delay {
	var last object
	for _, e := range events {
		if (e.Type == "Warning" || e.Reason == "Pulling") && e.Last >= last.Last {
			last = e
		}
	}
	switch said := plain(last.Message); {
	case last.Reason == "":
		return delay{}
	case last.Reason == "Pulling":
		return delay{why: "the node is pulling the image", fix: "raise kubernetes.wait"}
	case hosttool.Mentions(said, "exceeded quota", "failed quota"):
		return delay{why: "the namespace is over its quota: " + said, fix: j.quotaHint()}
	case hosttool.Mentions(said, "violates podsecurity"):
		return delay{"Pod Security refuses it: " + said, "cordon's pod meets the restricted level, so a webhook has changed it; exempt the namespace from that", true}
	case hosttool.Mentions(said, "runtimeclass", "no runtime for"):
		return delay{"the cluster does not have its RuntimeClass: " + said, "set kubernetes.runtime_class to one of `kubectl get runtimeclasses` that the nodes have", true}
	case last.Reason == "FailedCreate" && hosttool.Mentions(said, "denied", "forbidden") && !hosttool.Mentions(said, "service account", "status unknown for quota"):
		return delay{"the cluster refuses it: " + said, "for a LimitRange, set --memory, --cpus or kubernetes.disk within it; else ask the cluster's administrator", true}
	default:
		return delay{why: said}
	}
}

// events returns none if they cannot be had: they only explain.
func (j *job) events(ctx context.Context, of *object) []object {
	out, _ := j.run(ctx, nil, "get", "events", "--field-selector=involvedObject.uid="+of.Metadata.UID, "--output=json")
	items, _ := parseList(out)
	return items
}
