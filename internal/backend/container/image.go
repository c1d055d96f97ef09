package container

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// image is what a container is made from.
type image struct {
	name policy.Image // as the policy has it
	// id is what a tag meant when it was looked up, and is what runs.
	id      policy.Image
	volumes []string
}

// choose checks the policy's image. It calls the engine only to resolve a tag, and
// for the volumes that Docker cannot be told to ignore.
func (e engine) choose(p *policy.Policy) (image, error) {
	name := p.Config.Run.Image
	switch {
	case name == "":
		return image{}, fault.Usage("the container backend needs an image").
			Hint("give --image NAME@sha256:DIGEST, or set run.image; this prints that name for a tag:\n  %s", policy.Image("NAME:TAG").Resolver(e.kind))
	case !name.Pinned() && !policy.On(p.Config.Container.UnpinnedImage):
		return image{}, fault.Usage("the image %s is not pinned by a sha256 digest, so it could change unseen", name).
			Hint("give --image the name that this prints:\n  %s pull -q %s && %s\nfor an image that you built, give its id; or waive the pin, on the record, with --unpinned-image", e.kind, name, name.Resolver(e.kind))
	case name.Pinned() && e.kind == policy.Podman:
		return image{name: name}, nil
	}
	return e.inspect(name)
}

func (e engine) inspect(name policy.Image) (image, error) {
	out, err := e.ask("image", "inspect", string(name))
	if err != nil {
		return image{}, e.explain(err.Error(), name)
	}
	var found []struct {
		ID     string `json:"Id"`
		Config struct{ Volumes map[string]struct{} }
	}
	i := image{name: name}
	if json.Unmarshal([]byte(out), &found) != nil || len(found) != 1 || i.id.UnmarshalText([]byte("sha256:"+strings.TrimPrefix(found[0].ID, "sha256:"))) != nil {
		return image{}, fault.New("%s does not say which image %s is", e.kind, name)
	}
	if e.kind == policy.Docker {
		i.volumes = slices.Sorted(maps.Keys(found[0].Config.Volumes))
	}
	return i, nil
}
