package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// versionJSON is what Go recorded when it built the binary.
type versionJSON struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"` // empty if it is unknown
	Committed string `json:"committed,omitempty"`
	Modified  bool   `json:"modified"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Name the commit that this cordon was built from",
		Example: "  cordon version\n  cordon version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := describeBuild(debug.ReadBuildInfo())
			if a.json {
				return a.printJSON(v)
			}
			_, err := fmt.Fprintf(a.stdout, "cordon version %s, built with %s for %s\n%s\n", v.Version, v.Go, v.Platform, v.source())
			return err
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

// version is the one line of --version. Between tags, Go's name for a version
// ends with the start of the commit's.
func version() string {
	v := describeBuild(debug.ReadBuildInfo())
	return v.Version + ", built with " + v.Go
}

func describeBuild(info *debug.BuildInfo, recorded bool) versionJSON {
	v := versionJSON{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if !recorded {
		return v
	}
	if info.Main.Version != "" {
		v.Version = info.Main.Version
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			v.Commit = s.Value
		case "vcs.time":
			v.Committed = s.Value
		case "vcs.modified":
			v.Modified = s.Value == "true"
		}
	}
	return v
}

func (v versionJSON) source() string {
	switch {
	case v.Commit == "":
		return "commit unknown: Go records it only for `go build` or `go install` in a git clone, without -buildvcs=false"
	case v.Modified:
		return fmt.Sprintf("commit %s of %s, modified: the tree had changes that were not committed", v.Commit, v.Committed)
	}
	return fmt.Sprintf("commit %s of %s", v.Commit, v.Committed)
}
