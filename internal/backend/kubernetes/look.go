package kubernetes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// rights are all that cordon asks of a cluster, as `kubectl auth can-i` takes them.
func rights() []string {
	return []string{
		"create jobs.batch", "list jobs.batch", "delete jobs.batch", "list pods", "get pods", "create pods --subresource=exec", "list events",
	}
}

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing {
	s := backend.Standing{Lost: []string{
		"the project is sent to the cluster, whose administrators, and whoever may exec in the namespace, can read it",
		"every layer is the word of the pod or of the API server",
		"the project is not at its real path, and the box has the image's programs; --read, --write, --expose and --workspace direct are refused",
		"names resolve only through glibc, and there is no UDP, as under the landlock backend",
		"no limit on processes but the kubelet's",
		"work that has not been fetched goes with its pod",
	}}
	keys := p.KubernetesKeys()
	if _, s.Unavailable = findKubectl(p); s.Unavailable == nil {
		s.Unavailable = check(p, keys)
	}
	if s.Unavailable != nil {
		return s
	}
	// The current context may well be a cluster that has nothing to do with cordon.
	if p.Config.Run.Backend != policy.Kubernetes && p.Config.Kubernetes == (policy.KubernetesKeys{}) {
		s.Unavailable = fault.New("no cluster has been chosen").Hint("set kubernetes.context, or try kubectl's current one with --backend kubernetes")
		return s
	}
	c, err := choose(p, keys)
	if s.Unavailable = err; err == nil {
		s.Detail, s.Unavailable = "context "+string(c.Context)+", namespace "+string(c.Namespace), c.mayAll()
	}
	return s
}

func (c cluster) mayAll() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	lacking, errs := rights(), make([]error, len(rights()))
	var asking sync.WaitGroup
	for i, right := range rights() {
		asking.Go(func() {
			out, err := c.run(ctx, nil, append([]string{"auth", "can-i"}, strings.Fields(right)...)...)
			if err == nil {
				lacking[i] = ""
			} else if !strings.HasPrefix(string(out), "no") {
				errs[i] = c.explain(err.Error())
			}
		})
	}
	asking.Wait()
	if lacking = slices.DeleteFunc(lacking, func(right string) bool { return right == "" }); len(lacking) == 0 || cmp.Or(errs...) != nil {
		return cmp.Or(errs...)
	}
	return fault.New("in the namespace %s of %s, you may not %s", c.Namespace, c.Context, strings.Join(lacking, ", nor ")).Hint("%s", c.rightsHint())
}
