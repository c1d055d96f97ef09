//go:build linux

package e2e

import "testing"

// Most projects with a devcontainer.json never run in a container.
func TestADevcontainerDoesNotDecideWhetherTheProjectsFileIsTrusted(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}}`)
	w.cordon("trust").exits(1).says("there is no cordon.toml", "cordon init")
	w.write("cordon.toml", "[run]\nenv = ['A=b']\n")
	w.cordon("trust", "--yes").ok()

	w.write(".devcontainer.json", `{"image": "example.test/tools:1"}`)
	w.cordon("trust").ok().says("cordon trust --devcontainer")
	var got struct {
		Trusted      bool
		Devcontainer struct{ Trusted bool }
	}
	r := w.cordon("trust", "--json").ok()
	if r.decode(&got); !got.Trusted || got.Devcontainer.Trusted {
		r.fail("want the file trusted, and the image not")
	}
	w.cordon("trust", "--devcontainer").exits(3)
	w.cordon("trust", "--yes").ok()
	w.cordon("trust", "--devcontainer").ok()
}
