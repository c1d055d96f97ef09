package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/signing"
)

// trustFlags is what a verifier brings.
type trustFlags struct {
	signers, roots []string
	at             string
	level          signing.Level
}

func (f *trustFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.signers, "signers", nil, "trust only the keys in `FILE`: allowed_signers, or public keys")
	flags.StringArrayVar(&f.roots, "roots", nil, "believe a PIV attestation that chains to a certificate in `FILE`")
	flags.StringVar(&f.at, "at", "", "judge the validity of keys and certificates at `TIME`, not now")
	flags.Var(one(&f.level, "LEVEL"), "level", "fail below this level: file, agent or hardware")
}

func (f *trustFlags) trust() (t signing.Trust, err error) {
	if len(f.signers) > 0 {
		t.Signers, err = signing.ReadSigners(f.signers...)
	} else {
		t, err = ownTrust()
	}
	if err != nil {
		return t, err
	}
	if f.at != "" {
		if t.At, err = signing.ParseTime(f.at); err != nil {
			return t, fault.Usage("--at: %w", err)
		}
	}
	t.AtLeast = f.level
	t.Roots, err = signing.ReadRoots(f.roots...)
	return t, err
}

// ownTrust reads no configuration, so nothing in a folder of evidence bears on it.
func ownTrust() (signing.Trust, error) {
	if onWindows {
		return signing.Trust{}, fault.Usage("there are no keys of your own on Windows, where cordon seals nothing").
			Hint("name the keys that you trust with --signers FILE")
	}
	host, err := box.ThisHost()
	if err != nil {
		return signing.Trust{}, err
	}
	return signing.Config{Own: box.KeyPath(host)}.Trust()
}
