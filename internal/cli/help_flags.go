package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// SplitFlags tells the names of the flags that cmd has to explain itself from
// the flags that it has from run, with the same meaning. A command that shares
// only a few explains them all.
func SplitFlags(cmd, run *cobra.Command) (own, ofRun []string) {
	const few = 12
	var all []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		all = append(all, f.Name)
		if same := run.Flags().Lookup(f.Name); same != nil && same.Usage == f.Usage && same.Shorthand == f.Shorthand && f.Name != "box" {
			ofRun = append(ofRun, "--"+f.Name)
		} else {
			own = append(own, f.Name)
		}
	})
	if cmd.CommandPath() == run.CommandPath() || len(ofRun) <= few {
		return all, nil
	}
	return own, ofRun
}
