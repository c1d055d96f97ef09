package kubernetes

import (
	"cmp"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a Job, and the pod that it asks for, also as JSON.
func sample(t testing.TB) (*job, podSpec, string) {
	j := &job{name: "cordon-a", record: record{cluster: cluster{Context: "c", Namespace: "n"}, Key: make([]byte, ed25519.SeedSize)}}
	p := &policy.Policy{}
	keys := p.KubernetesKeys()
	keys.Image, keys.RuntimeClass = "registry.test/cordon"+digest, "kata"
	m, err := j.manifest(p, keys)
	must(t, err)
	spelled, err := json.Marshal(m.Spec.Template.Spec)
	must(t, err)
	return j, m.Spec.Template.Spec, string(spelled)
}

func items(t testing.TB, objects ...string) []object {
	t.Helper()
	list, err := parseList([]byte(`{"items": [` + strings.Join(objects, ",") + `]}`))
	must(t, err)
	return list
}

func TestAWeakenedPodIsNoticed(t *testing.T) {
	_, asked, spelled := sample(t)
	const inPod, inContainer, inContext = `"restartPolicy"`, `"workingDir"`, `"capabilities"`
	for _, c := range [][3]string{
		{"", "", ""},
		{inPod, `"nodeSelector":{"pool":"agents"},"tolerations":[{}],` + inPod, ""},
		{inContainer, `"env":[{"name":"TZ","value":"UTC"}],` + inContainer, ""},
		{"registry.test/", "mirror.test/", ""},
		{`"2000m"`, `"2"`, ""},
		{`"limits":{"cpu":"2000m","memory":"4294967296"`, `"limits":{"cpu":"1500m","memory":"4Gi"`, ""},
		{`"automountServiceAccountToken":false,`, "", "a service-account token"},
		{`"enableServiceLinks":false`, `"enableServiceLinks":true`, "service links"},
		{inPod, `"hostNetwork":true,` + inPod, "the node's namespaces"},
		{inPod, `"hostIPC":true,` + inPod, "the node's namespaces"},
		{inPod, `"shareProcessNamespace":true,` + inPod, "a shared process namespace"},
		{`"Never"`, `"OnFailure"`, "restarts"},
		{inContainer, `"restartPolicy":"Always",` + inContainer, "restarts"},
		{`"kata"`, `"runc"`, "another RuntimeClass"},
		{`"emptyDir":{}`, `"hostPath":{"path":"/"}`, "a volume that is not an emptyDir"},
		{`"containers":[`, `"containers":[{"name":"mesh"},`, "other containers"},
		{inPod, `"initContainers":[{}],` + inPod, "other containers"},
		{`"name":"box"`, `"name":"other"`, "other containers"},
		{"sha256:0", "sha256:1", "another image"},
		{inContainer, `"args":["x"],` + inContainer, "another command"},
		{`"mountPath":"/tmp"`, `"mountPath":"/usr/local/bin"`, "other mounts"},
		{inContainer, `"envFrom":[{"secretRef":{}}],` + inContainer, "variables from the cluster's objects"},
		{inContainer, `"env":[{"name":"K","valueFrom":{"secretKeyRef":{}}}],` + inContainer, "variables from the cluster's objects"},
		{inContainer, `"lifecycle":{"preStop":{}},` + inContainer, "hooks or probes, which run outside the box"},
		{inContainer, `"ports":[{"hostPort":80}],` + inContainer, "ports"},
		{`"2000m"`, `"3"`, "higher limits"},
		{`"cpu":"2000m",`, "", "higher limits"},
		{inContext, `"privileged":true,` + inContext, "privileges"},
		{`"drop"`, `"add":["NET_RAW"],"drop"`, "privileges"},
		{`"allowPrivilegeEscalation":false,`, "", "privileges"},
		{`"readOnlyRootFilesystem":true,`, "", "a writable root"},
		{inContext, `"procMount":"Unmasked",` + inContext, "an unmasked /proc"},
		{`"runAsUser"`, `"sysctls":[{}],"runAsUser"`, "sysctls"},
		{inContext, `"runAsUser":0,` + inContext, "root's user or group"},
		{`"runAsUser"`, `"fsGroup":0,"runAsUser"`, "root's user or group"},
		{`"runAsUser"`, `"fsGroup":1000,"runAsUser"`, ""},
		{inContext, `"seccompProfile":{"type":"Unconfined"},` + inContext, "no seccomp profile"},
		{inContext, `"appArmorProfile":{"type":"Unconfined"},` + inContext, "no AppArmor profile"},
		{inContext, `"seLinuxOptions":{"type":"spc_t"},` + inContext, "another SELinux type"},
	} {
		if !strings.Contains(spelled, c[0]) {
			t.Fatalf("the pod has no %s", c[0])
		}
		pod := items(t, `{"spec":`+strings.Replace(spelled, c[0], c[1], 1)+`}`)[0]
		if got := strings.Join(weakened(asked, &pod), "; "); got != c[2] {
			t.Errorf("with %s, it has %q; want %q", c[1], got, c[2])
		}
	}
}

const (
	liveJob = `{"kind":"Job","metadata":{"name":"cordon-a","uid":"u"}}`
	lateJob = `{"kind":"Job","metadata":{"name":"cordon-a","uid":"u"},"status":{"conditions":[{"type":"Failed","status":"True","reason":"DeadlineExceeded"}]}}`
)

func podWith(spec, status string) string {
	return `{"kind":"Pod","metadata":{"name":"cordon-a-x","ownerReferences":[{"uid":"u"}]},"spec":` + spec + `,"status":{` + status + `}}`
}

func boxIs(state string) string {
	return `"containerStatuses":[{"name":"box","state":{` + state + `}}]`
}

func TestAPodsEndHasACauseAndAFix(t *testing.T) {
	j, _, spec := sample(t)
	j.Pod = "cordon-a-x"
	for want, objects := range map[string][]string{
		"<nil>": {liveJob, podWith(spec, boxIs(`"running":{}`))},
		"ran out of memory, at its limit of 4.*--memory": {liveJob, podWith(spec, boxIs(`"terminated":{"exitCode":137,"reason":"OOMKilled"}`))},
		"was evicted.*kubernetes.disk":                   {liveJob, podWith(spec, `"phase":"Failed","reason":"Evicted","message":"Pod ephemeral local storage usage exceeds"`)},
		`was evicted: \x1b[2J cordon: forged.*again`:     {liveJob, podWith(spec, `"phase":"Failed","reason":"Evicted","message":"\u001b[2J\ncordon: forged"`)},
		"past its deadline.*kubernetes.deadline":         {lateJob},
		"evicted or deleted.*get events":                 {liveJob},
		"has been deleted.*again":                        {},
		"cannot start /usr/local/bin/cordon.*the image":  {liveJob, podWith(spec, boxIs(`"terminated":{"exitCode":128,"reason":"StartError"}`))},
		"no supervisor.*kubernetes.keep":                 {liveJob, podWith(spec, boxIs(`"terminated":{"exitCode":0}`))},
		"was killed.*--memory":                           {liveJob, podWith(spec, boxIs(`"terminated":{"exitCode":137,"reason":"Error"}`))},
		"OutOfcpu.*again":                                {liveJob, podWith(spec, `"phase":"Failed","reason":"OutOfcpu"`)},
	} {
		err := j.ended(j.pick(items(t, objects...)))
		if cause, fix, _ := strings.Cut(want, ".*"); !strings.Contains(fmt.Sprint(err), cause) || !strings.Contains(fault.HintOf(err), fix) {
			t.Errorf("got %v (%s), want %s", err, fault.HintOf(err), want)
		}
	}
}

func TestAPodThatCopiesTheLabelsIsPassedOver(t *testing.T) {
	j, _, spec := sample(t)
	own := podWith(spec, "")
	if j.pick(items(t, liveJob, own)).pod == nil || j.pick(items(t, liveJob, strings.Replace(own, `"uid":"u"`, `"uid":"v"`, 1))).pod != nil {
		t.Error("a pod is not told by its owner")
	}
}

func TestEventsSayWhyThereIsNoPod(t *testing.T) {
	j, _, _ := sample(t)
	for message, want := range map[string]delay{
		"is forbidden: exceeded quota: q, requested: limits.cpu=2":       {why: "over its quota"},
		"is forbidden: status unknown for quota: q":                      {why: "status unknown"},
		"is forbidden: error looking up service account n/default":       {why: "service account"},
		`is forbidden: violates PodSecurity "restricted:latest"`:         {why: "Pod Security", final: true},
		`is forbidden: pod rejected: RuntimeClass "kata" not found`:      {why: "its RuntimeClass", final: true},
		"is forbidden: maximum memory usage per Container is 1Gi":        {why: "refuses it", final: true},
		`admission webhook "policy.test" denied the request: no cordons`: {why: "no cordons", final: true},
	} {
		got := j.delayIn([]object{
			{Type: "Warning", Last: "2", because: because{"FailedCreate", message}},
			{Type: "Warning", Last: "1", because: because{"FailedCreate", "older"}},
			{Type: "Normal", Last: "3", because: because{"Other", "newer"}},
		})
		if !strings.Contains(got.why, want.why) || got.final != want.final {
			t.Errorf("%s: got %+v", message, got)
		}
	}
}

func TestABusyNodeIsWaitedFor(t *testing.T) {
	j, _, spec := sample(t)
	for waiting, final := range map[because]bool{
		{"ErrImagePull", "pull QPS exceeded"}:                                           false,
		{"ErrImagePull", "429 Too Many Requests"}:                                       false,
		{"ErrImagePull", "failed to resolve reference: not found"}:                      true,
		{"ImagePullBackOff", "Back-off pulling image"}:                                  false,
		{"ImagePullBackOff", "Back-off pulling image: ErrImagePull: pull QPS exceeded"}: false,
		{"ImagePullBackOff", "Back-off pulling image: ErrImagePull: 401 Unauthorized"}:  true,
		{"CreateContainerError", "context deadline exceeded"}:                           false,
		{"CreateContainerError", "no such file"}:                                        true,
	} {
		pod := items(t, podWith(spec, boxIs(fmt.Sprintf(`"waiting":{"reason":%q,"message":%q}`, waiting.Reason, waiting.Message))))[0]
		if got := j.delayOf(&pod); got.final != final || !strings.Contains(got.why, waiting.Message) {
			t.Errorf("%v: got %+v", waiting, got)
		}
	}
}

func TestKubectlsComplaintsGetTheirFix(t *testing.T) {
	j, _, _ := sample(t)
	for said, want := range map[string]string{
		`error: context "c" does not exist`:                                                       "get-contexts",
		"Error in configuration: context was not found for specified context: c":                  "get-contexts",
		`Error from server (NotFound): namespaces "n" not found`:                                  "apply -k",
		`Error from server (Forbidden): jobs.batch is forbidden: User "u" cannot create resource`: "create rolebinding",
		"error: You must be logged in to the server (Unauthorized)":                               "log in again",
		"The connection to the server was refused":                                                "kubectl --context c -n n get jobs",
	} {
		if got := fault.HintOf(j.explain(said)); !strings.Contains(got, want) {
			t.Errorf("%s: the fix is %q", said, got)
		}
	}
}

func TestQuantities(t *testing.T) {
	for q, want := range map[quantity]float64{"2": 2, "500m": 0.5, "1k": 1e3, "1Ki": 1024, "3G": 3e9, "4Gi": 4 << 30, "2e3": 2e3, "1E": 1e18, "": 0, "-1": 0, "NaN": 0, "1Q": 0} {
		if got := q.value(); got != want {
			t.Errorf("%q is %v, want %v", q, got, want)
		}
	}
}

// FuzzKubectlOutput wants no panic, and nothing but text, whatever a cluster says.
func FuzzKubectlOutput(f *testing.F) {
	_, asked, spec := sample(f)
	for _, objects := range []string{
		"", "null", lateJob, liveJob + "," + podWith(spec, boxIs(`"terminated":{"reason":"OOMKilled"}`)),
		liveJob + "," + podWith("{}", boxIs(`"waiting":{"reason":"ErrImagePull","message":"\u001b"}`)), `{"type":"Warning","reason":"r","message":"\u202e\n"}`,
	} {
		f.Add([]byte(`{"items":[`+objects+`]}`), false)
		f.Add([]byte(`{"items":[`+objects+`]}`), true)
	}
	f.Fuzz(func(t *testing.T, out []byte, bound bool) {
		j := &job{name: "cordon-a"}
		if bound {
			j.Pod = "cordon-a-x"
		}
		list, err := parseList(out)
		s := j.pick(list)
		for _, said := range []any{err, j.judge(asked, s.pod), j.ended(s), j.ending(s), j.delayOf(s.pod).why, j.delayIn(list).why, j.explain((&capped{data: out}).or(io.EOF))} {
			if line := fmt.Sprint(said); len(line) > 8<<10 || strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("it says %q", line)
			}
		}
	})
}

func TestEachSideOfTheChannelWantsItsPeersKey(t *testing.T) {
	keys := make([]ed25519.PrivateKey, 3)
	for i := range keys {
		keys[i] = ed25519.NewKeyFromSeed(slices.Repeat([]byte{byte(i)}, ed25519.SeedSize))
	}
	supervisor, steward, stranger := keys[0], keys[1], keys[2]
	told, pinned := []byte(supervisor[ed25519.SeedSize:]), []byte(nil)
	meet := func(caller, answerer ed25519.PrivateKey) error {
		near, err := secure(caller, &pinned)
		must(t, err)
		far, err := secure(answerer, &told)
		must(t, err)
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		a, err := net.Dial("tcp", l.Addr().String())
		must(t, err)
		defer a.Close()
		b, err := l.Accept()
		must(t, err)
		defer b.Close()
		heard := make(chan error)
		go func() { heard <- tls.Server(b, far).Handshake() }()
		return cmp.Or(tls.Client(a, near).Handshake(), <-heard)
	}
	must(t, meet(supervisor, steward))
	if err := meet(stranger, steward); !errors.Is(err, errStranger) {
		t.Errorf("a stranger calls: %v", err)
	}
	if err := meet(supervisor, stranger); !errors.Is(err, errStranger) {
		t.Errorf("a stranger answers: %v", err)
	}
	must(t, meet(supervisor, steward))
}

func TestTheSampleRecordOpens(t *testing.T) {
	state := t.TempDir()
	must(t, os.CopyFS(state, os.DirFS("testdata/v1")))
	must(t, os.WriteFile(filepath.Join(state, "kubectl"), nil, 0o700))
	t.Setenv("PATH", state)
	p := &policy.Policy{}
	j, err := openJob(state, "cordon-sample", p)
	must(t, err)
	path := filepath.Join(j.dir, recordFile)
	before, err := os.ReadFile(path)
	must(t, errors.Join(err, j.save()))
	if after, _ := os.ReadFile(path); string(after) != string(before) || j.Context != "staging" || j.Pod != "cordon-sample-x7k2p" {
		t.Errorf("it is written back as %s", after)
	}
	for content, want := range map[string]string{`{"version": 2}`: "newer cordon", `{"version": 1}`: "damaged", strings.Replace(string(before), j.Pod, "--all", 1): "damaged"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := openJob(state, j.name, p); !strings.Contains(fmt.Sprint(err), want) || errors.Is(err, carry.ErrLost) {
			t.Errorf("%s: %v", content, err)
		}
	}
	if _, err := openJob(state, "cordon-absent", p); !errors.Is(err, carry.ErrLost) {
		t.Error(err)
	}
}
