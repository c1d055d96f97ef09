package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"cordon/internal/doctor"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

const onWindows = runtime.GOOS == "windows"

func noBoxesOnWindows() error {
	return fault.New("local backends are unavailable on Windows: a box is built from the walls of Linux or macOS, and its changes are kept as Unix files").
		Hint("run `wsl --install`, then use cordon's Linux build inside WSL2\nhere, `cordon verify --signers FILE ARCHIVE` checks evidence that was made elsewhere")
}

func windowsFindings() []doctor.Finding {
	why := noBoxesOnWindows()
	return []doctor.Finding{{Name: "backends", State: doctor.Failed, Detail: why.Error(), Fix: fault.HintOf(why)}}
}

func windowsBackends() (rows []doctor.Row) {
	for _, name := range policy.Backends() {
		rows = append(rows, doctor.Row{Name: name, Detail: "it does not run on Windows", Proved: "nothing", Lost: []string{}})
	}
	return rows
}

// refuseOnWindows lets through only what needs no box and no state.
func refuseOnWindows(cmd *cobra.Command, args []string) error {
	if !onWindows {
		return nil
	}
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	switch cmd.Name() {
	case "help", "completion", cobra.ShellCompRequestCmd, "doctor", "version":
		return nil
	case "verify", "log":
		if len(args) == 1 {
			return nil
		}
	}
	return noBoxesOnWindows()
}
