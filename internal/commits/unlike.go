package commits

import (
	"maps"
	"slices"

	"cordon/internal/fsx"
)

// Unlike returns a path in which the branch, after the commits have landed, would
// differ from the files that the plan leaves in the project, or "". Only the paths
// that the commits change are compared.
func (p *Plan) Unlike() (string, error) {
	if len(p.Landing) == 0 {
		return "", nil
	}
	net, err := p.store.quarantine(project).difference(p.intent.Move.Old, p.state.tip())
	if err != nil {
		return "", err
	}
	top, err := fsx.Open(p.store.Repo.Top)
	if err != nil {
		return "", err
	}
	defer top.Close()
	host, chosen := fsx.NewTree(top), p.chosen()
	defer host.Reset()
	for _, path := range slices.Sorted(maps.Keys(net)) {
		c := chosen[path]
		if c != nil && !p.Commits() && !p.isReviewed(c, net[path]) || c == nil && !p.hostHas(host, path, net[path]) {
			return path, nil
		}
	}
	return "", nil
}

func (p *Plan) hostHas(host *fsx.Tree, path string, entry treeEntry) bool {
	st, err := host.Lstat(path)
	if err != nil || st.Kind != fsx.File && st.Kind != fsx.Link {
		return err == nil && entry.mode == 0
	}
	content, err := host.Open(path)
	if err != nil {
		return false
	}
	defer content.Close()
	return p.isEntry(content, st.Kind, entry)
}
