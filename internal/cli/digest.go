package cli

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/commits"
	"cordon/internal/fault"
)

// shownDigest is --digest, which binds apply or discard to what diff showed.
type shownDigest string

func (d *shownDigest) addFlag(cmd *cobra.Command) {
	cmd.Flags().Var(textFlag{"DIGEST", d.set}, "digest", "refuse unless the changes are those for which diff printed this")
}

func (d *shownDigest) set(s string) error {
	*d = shownDigest(strings.ToLower(strings.TrimSpace(s)))
	if sum, err := hex.DecodeString(string(*d)); err != nil || len(sum) != 32 {
		return errors.New("want the 64 hex digits that `cordon diff` printed")
	}
	return nil
}

// check refuses a plan for other changes. done is what would have become of them.
func (d shownDigest) check(plan *commits.Plan, done, inBox string) error {
	if d == "" {
		return nil
	}
	if same, err := plan.Files.Matches(string(d), plan.Work.Identity()); err != nil || same {
		return err
	}
	return fault.New("the pending changes are not those with digest %s; nothing was %s", d, done).
		Hint("review them again with `cordon diff%s`", inBox)
}
