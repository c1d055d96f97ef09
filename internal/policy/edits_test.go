package policy

import (
	"slices"
	"testing"

	"cordon/internal/hostrule"
)

func TestOverKeepsWhatACallerHasNarrowed(t *testing.T) {
	user := Layer{Name: "user", Files: FileKeys{Read: []Path{"/a"}, Write: []Path{"/w"}}, Network: NetworkKeys{Allow: []AllowRule{"user.test"}}}
	user.Setup = []Step{{Run: []string{"true"}}}
	base := Layer{Name: "profile", Role: Profile, Files: FileKeys{Read: []Path{"/b"}}, Network: NetworkKeys{Allow: []AllowRule{"agent.test"}}}
	p, err := Merge("/project", "/home/u", user)
	if err != nil {
		t.Fatal(err)
	}
	narrow := *p
	narrow.Box, narrow.Throwaway, narrow.Workspace, narrow.Read, narrow.Write, narrow.Config.Setup = "other", true, ReadOnly, nil, nil, nil
	got, err := narrow.Over(base)
	if err != nil {
		t.Fatal(err)
	}
	if got, err = got.Over(Layer{Name: "another", Role: Profile}); err != nil {
		t.Fatal(err)
	}
	allow, _, _ := got.Network.Describe()
	if got.Box != "other" || !got.Throwaway || got.Workspace != ReadOnly || len(got.Write)+len(got.Config.Setup) > 0 || !slices.Equal(got.Read, []string{"/b"}) || len(allow) != 2 {
		t.Errorf("got %v, setup %v", got.Settings(), got.Config.Setup)
	}
	narrow.Network = hostrule.List{}
	if got, err = narrow.Over(base); err != nil {
		t.Fatal(err)
	}
	if allow, _, _ := got.Network.Describe(); len(allow) > 0 {
		t.Errorf("a network that was taken away is back: %v", allow)
	}
}
