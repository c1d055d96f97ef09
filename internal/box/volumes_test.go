package box

import (
	"testing"

	"cordon/internal/policy"
	"cordon/internal/view"
)

func TestAThrowawayBoxCanStartFromNothing(t *testing.T) {
	project := &Project{Host: view.Host{Home: "/home/u", State: t.TempDir()}, Root: "/project"}
	p, err := policy.Merge(project.Root, "/home/u", policy.Layer{Volumes: map[string]*policy.Volume{"v": {Path: "/data"}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, own := range []bool{false, true} {
		l := &liveBox{Box: project.Box(p, nil), id: "id"}
		l.OwnVolumes = own
		if err := l.throwAway(); err != nil {
			t.Fatal(err)
		}
		volumes, err := l.volumesOf(p)
		if err != nil || view.Within(volumes[0].Source, l.data) != own || !view.Within(string(l.SetupRecords()), l.data) {
			t.Errorf("with its own volumes: %v; got %+v, %v", own, volumes, err)
		}
	}
}
