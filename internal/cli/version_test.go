package cli

import (
	"runtime/debug"
	"strings"
	"testing"
)

// .ci/install checks the commit that a real build names.
func TestVersionSaysWhatIsKnownOfTheSource(t *testing.T) {
	stamped := func(modified string) *debug.BuildInfo {
		return &debug.BuildInfo{Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "abc123"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: modified},
		}}
	}
	for _, c := range []struct {
		info *debug.BuildInfo
		want string
	}{
		{nil, "commit unknown"},
		{&debug.BuildInfo{}, "commit unknown"},
		{stamped("false"), "commit abc123 of 2026-01-02T03:04:05Z"},
		{stamped("true"), "commit abc123 of 2026-01-02T03:04:05Z, modified"},
	} {
		if got, _, _ := strings.Cut(describeBuild(c.info, c.info != nil).source(), ": "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
