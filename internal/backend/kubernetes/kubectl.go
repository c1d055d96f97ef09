package kubernetes

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend/hosttool"
	"cordon/internal/fault"
	"cordon/internal/hostpath"
	"cordon/internal/policy"
	"cordon/internal/text"
)

const (
	// patience bounds each call of kubectl, but for those that are the channel.
	patience = time.Minute
	// The most that is read of its output, and of its complaints.
	maxOutput    = 8 << 20
	maxComplaint = 8 << 10
)

// cluster says where Jobs go. It never changes for a Job.
type cluster struct {
	Context   policy.KubeContext `json:"context"`
	Namespace policy.Namespace   `json:"namespace"`
	// Config is KUBECONFIG, with absolute paths.
	Config string `json:"kubeconfig,omitempty"`

	kubectl hosttool.Tool
}

// current is kubectl's context when this process first asked, so that a
// `use-context` cannot send the rest of an audit elsewhere.
var current struct {
	sync.Mutex
	name policy.KubeContext
}

func choose(p *policy.Policy, keys policy.KubernetesKeys) (c cluster, err error) {
	c = cluster{Context: keys.Context, Namespace: keys.Namespace}
	if c.kubectl, err = findKubectl(p); err != nil {
		return c, err
	}
	files := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(file string) bool { return file == "" })
	for i := range files {
		if files[i], err = filepath.Abs(files[i]); err != nil {
			return c, err
		}
	}
	if c.Config = strings.Join(files, string(filepath.ListSeparator)); c.Context != "" {
		return c, nil
	}
	current.Lock()
	defer current.Unlock()
	if current.name == "" {
		out, err := c.run(context.Background(), nil, "config", "current-context")
		if err == nil {
			err = current.name.UnmarshalText(bytes.TrimRight(out, "\r\n"))
		}
		if err != nil {
			return c, fault.New("kubectl has no current context: %s", plain(err.Error())).Hint("%s", contextHint)
		}
	}
	c.Context = current.name
	return c, nil
}

const contextHint = "set kubernetes.context to one of `kubectl config get-contexts`, or:\n  kubectl config use-context NAME"

func findKubectl(p *policy.Policy, unset ...string) (hosttool.Tool, error) {
	kubectl, err := hosttool.Find("kubectl", p, unset...)
	if err == nil && kubectl.Path == "" {
		err = fault.New("the kubernetes backend needs kubectl, which is not on PATH").
			Hint("install it:\n  sudo apt install kubernetes-client    # or: brew install kubectl")
	}
	return kubectl, err
}

// command switches kuberc off, which could add flags or make a delete ask.
func (c cluster) command(ctx context.Context, args ...string) *exec.Cmd {
	if c.Context != "" {
		args = append([]string{"--context=" + string(c.Context), "--namespace=" + string(c.Namespace)}, args...)
	}
	cmd := c.kubectl.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Config, "KUBERC=off")
	return cmd
}

// run returns what a call prints. Its error is what kubectl said.
func (c cluster) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out, complaint := &capped{most: maxOutput}, &capped{most: maxComplaint}
	cmd := c.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), out, complaint
	switch err := cmd.Run(); {
	case out.over:
		return nil, errors.New("it printed more than " + text.Size(maxOutput))
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out.data, nil
	case ctx.Err() != nil:
		return nil, errors.New("timed out")
	default:
		return out.data, errors.New(complaint.or(err))
	}
}

// ask is run with the cause and the fix.
func (c cluster) ask(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	out, err := c.run(ctx, input, args...)
	if err != nil {
		return nil, c.explain(err.Error())
	}
	return out, nil
}

// spell is a call as the user would type it.
func (c cluster) spell(args ...string) string {
	return text.Shell(append([]string{"kubectl", "--context", string(c.Context), "-n", string(c.Namespace)}, args...)...)
}

// errRefused is in the error of a call that the cluster has answered with a no.
var errRefused = errors.New("the cluster refuses")

func (c cluster) explain(said string) error {
	switch refused := fault.New("%w: %s", errRefused, plain(said)); {
	case hosttool.Mentions(said, "context was not found", "no context exists") || hosttool.Mentions(said, "error: context ") && hosttool.Mentions(said, "does not exist"):
		return fault.New("%w a context that kubectl does not have: %s", errUnasked, c.Context).Hint("%s", contextHint)
	case hosttool.Mentions(said, "exceeded quota"):
		return fault.New("%w the Job, as the namespace is over its quota: %s", errRefused, plain(said)).Hint("%s", c.quotaHint())
	case hosttool.Mentions(said, `namespaces "`) && hosttool.Mentions(said, "not found"):
		return refused.Hint("set kubernetes.namespace, or have an administrator make it, from cordon's source:\n  %s", c.manifests())
	case hosttool.Mentions(said, "forbidden") && hosttool.Mentions(said, " cannot "):
		return refused.Hint("%s", c.rightsHint())
	case hosttool.Mentions(said, "unauthorized", "must be logged in", "getting credentials"):
		if withheld := hostpath.Withheld("aws", "az", "gcloud"); withheld != nil { // through which kubectl may log in
			return refused.Hint("%v\n%s", withheld, fault.HintOf(withheld))
		}
		return refused.Hint("log in again, so that this works without a question:\n  %s", c.spell("get", "jobs"))
	case hosttool.Mentions(said, "(forbidden)", "denied the request", "is invalid"):
		return refused.Hint("the cluster's administrator can say why")
	}
	return fault.New("kubectl failed: %s", plain(said)).Hint("this shows whether the cluster can be reached:\n  %s", c.spell("get", "jobs"))
}

// errUnasked is in the error of a call that never left this machine.
var errUnasked = errors.New("cannot use")

func (c cluster) manifests() string {
	return text.Shell("kubectl", "--context", string(c.Context), "apply", "-k", "deploy/kubernetes")
}

func (c cluster) rightsHint() string {
	return "have an administrator run, from cordon's source:\n  " + c.manifests() + "\n  " + c.spell("create", "rolebinding", "NAME", "--role=cordon", "--user=YOU")
}

func (c cluster) quotaHint() string {
	return "ask for less with --memory, --cpus, kubernetes.disk or kubernetes.max_jobs; `cordon gc` frees leftovers, and this shows the quota:\n  " + c.spell("describe", "quota")
}

// plain makes a cluster's words one short line of text.
func plain(said string) string {
	const most = 600
	if said = strings.Join(strings.Fields(said), " "); len(said) > most {
		said = strings.ToValidUTF8(said[:most], "") + "..."
	}
	return text.Escape(said)
}

// capped keeps the first of what is written to it.
type capped struct {
	most int
	data []byte
	over bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.most - len(c.data)
	c.data, c.over = append(c.data, p[:min(len(p), room)]...), c.over || len(p) > room
	return len(p), nil
}

// or returns the text without kubectl's log and warnings, or else that of err.
func (c *capped) or(err error) string {
	var kept strings.Builder
	for line := range strings.Lines(string(c.data)) {
		logged := len(line) > 5 && strings.ContainsAny(line[:1], "IWE") && strings.Trim(line[1:5], "0123456789") == ""
		if !logged && !strings.HasPrefix(line, "Warning:") {
			kept.WriteString(line)
		}
	}
	if strings.TrimSpace(kept.String()) == "" {
		return err.Error()
	}
	return kept.String()
}
