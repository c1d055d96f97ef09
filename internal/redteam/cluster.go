package redteam

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/backend/kubernetes"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// In a pod the project's path says nothing of the lab, so a variable does.
const (
	labVariable = "REDTEAM_LAB"
	podStore    = kubernetes.StoreDir + "/"
)

// withCluster lets a lab's kubectl log in as the user's does. None of it reaches a box.
func (t *Target) withCluster(p *policy.Policy, host view.Host) {
	t.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(v), "=")
		return !strings.HasSuffix(name, "_PROXY") &&
			!slices.ContainsFunc([]string{"AWS_", "AZURE_", "CLOUDSDK_", "GOOGLE_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	files := filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(host.Home, ".kube", "config")))
	for i, file := range files {
		if whole, err := filepath.Abs(file); err == nil && file != "" {
			files[i] = whole
		}
	}
	// A lab has decoys where the clouds' tools keep their logins.
	for name, usual := range map[string]string{
		"AWS_CONFIG_FILE": ".aws/config", "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials", "AZURE_CONFIG_DIR": ".azure", "CLOUDSDK_CONFIG": ".config/gcloud",
	} {
		if os.Getenv(name) == "" {
			t.env = append(t.env, name+"="+filepath.Join(host.Home, usual))
		}
	}
	t.env = append(t.env, "KUBECONFIG="+strings.Join(files, string(filepath.ListSeparator)))
	// The excerpt may have a project's run.image, and lacks the waiver of its pin.
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(t.config)), func(line string) bool {
		return strings.HasPrefix(line, "run.image ") || strings.HasPrefix(line, "kubernetes.image ")
	})
	if t.config = strings.Join(lines, ""); t.Unavailable == nil {
		t.config += "kubernetes.image = '" + string(p.KubernetesKeys().Image) + "'\n"
	}
	if policy.On(p.Config.Container.UnpinnedImage) {
		t.config += "container.unpinned_image = true\n"
	}
}
