package seatbelt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys"
)

const proofVersion = 1

// proof says that the probes have held with this system, binary and profile.
type proof struct {
	Version int    `json:"version"`
	System  string `json:"system"` // the build of macOS
	Binary  string `json:"binary"`
	Profile string `json:"profile"`
	// Only, if set, is the one project that it is good for: see Lend.
	Only string `json:"only,omitempty"`
}

// Probe is a row of the report of `cordon redteam`.
type Probe struct{ Name, Verdict, Detail string }

// Claims names the probes that must have held. A report that lacks one, or calls it
// not enforced, proves nothing.
func Claims() []string {
	return strings.Fields(`environment bound-key home host-metadata path-aliases masked-file project git-metadata
		sibling-repository operator-policy project-policy untrusted-policy network network-udp network-listen gateway-port network-gateway
		host-socket host-process host-environment host-signal host-terminal shared-memory posix-ipc mach-services
		surviving-process orphaned-process key-in-log log seal-key apply-paths apply-names`)
}

func proofDir(state string) string  { return filepath.Join(state, "proofs") }
func proofFile(state string) string { return filepath.Join(proofDir(state), "seatbelt-gate.json") }

// wanted is the proof that this cordon needs on this machine.
func wanted() (p proof, err error) {
	p = proof{Version: proofVersion, System: systemBuild(), Profile: profileDigest()}
	if p.System == "" {
		return p, errors.New("the system does not tell its build")
	}
	p.Binary, err = sys.SelfDigest()
	return p, err
}

// stored returns the zero proof, which is good for nothing, if none can be read.
func stored(state string) (p proof) {
	const most = 16 << 10
	info, err := os.Lstat(proofFile(state))
	if err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return p
	}
	data, _ := os.ReadFile(proofFile(state))
	if json.Unmarshal(data, &p) != nil {
		return proof{}
	}
	return p
}

func store(state, only string) error {
	p, err := wanted()
	if err != nil {
		return err
	}
	p.Only = only
	data, err := json.MarshalIndent(p, "", "  ")
	if err == nil {
		err = os.MkdirAll(proofDir(state), 0o700)
	}
	if err != nil {
		return err
	}
	return fsx.Replace(proofFile(state), append(data, '\n'), 0o600)
}

// Lend lets the probes start their boxes before there is a proof: with a scratch
// state, and for the one scratch project.
func Lend(state, project string) error {
	if project == "" {
		return errors.New("a proof is lent to one project")
	}
	return store(state, project)
}

// Settle stores the proof if the report of a full run bears it out. Otherwise it
// removes any earlier one, and returns the probes that stand in the way.
func Settle(state string, report []Probe) (failed []Probe, err error) {
	claims := Claims()
	for _, p := range report {
		if p.Verdict != "held" && (p.Verdict != "not enforced" || slices.Contains(claims, p.Name)) {
			failed = append(failed, p)
		}
	}
	for _, name := range claims {
		if !slices.ContainsFunc(report, func(p Probe) bool { return p.Name == name }) {
			failed = append(failed, Probe{name, "unchecked", "it was not tried"})
		}
	}
	if failed == nil {
		return nil, store(state, "")
	}
	if err := os.Remove(proofFile(state)); !errors.Is(err, fs.ErrNotExist) {
		return failed, err
	}
	return failed, nil
}

// passGate returns nil only with a proof, which it has prove make if need be.
func passGate(state, project string, prove func(progress io.Writer) ([]Probe, error), progress io.Writer) error {
	if !filepath.IsAbs(state) {
		return fault.New("the seatbelt backend was given no state directory for its proof")
	}
	want, err := wanted()
	if err != nil {
		return fault.New("cannot tell whether the seatbelt backend is proved here: %w", err)
	}
	have := stored(state)
	if have.Only == project {
		have.Only = ""
	}
	if have == want {
		return nil
	}
	fmt.Fprintln(progress, "cordon: the seatbelt backend is not yet proved with this cordon on this macOS; attacking a box first")
	report, err := prove(progress)
	if err != nil {
		return fault.New("the seatbelt backend could not be proved on this machine: %w", err).Hint("`cordon redteam --backend seatbelt` tries again")
	}
	failed, err := Settle(state, report)
	if failed != nil {
		return refusal(failed)
	}
	if err != nil {
		return fault.New("cannot keep the proof of the seatbelt backend: %w", err)
	}
	return nil
}

func refusal(failed []Probe) error {
	var names []string
	var details strings.Builder
	for _, p := range failed {
		names = append(names, p.Name)
		fmt.Fprintf(&details, "  %s is %s: %q\n", p.Name, p.Verdict, p.Detail)
	}
	return fault.New("the seatbelt backend does not run on this machine, because not every probe held: %s", strings.Join(names, ", ")).
		Hint("%suse --backend container; `cordon redteam --backend seatbelt` tries again", details.String())
}

// redteam runs the probes in a process of their own, whose boxes come back through
// this package.
func redteam(progress io.Writer) ([]Probe, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return report(exec.Command(self, "redteam", "--backend", "seatbelt", "--json"), progress) //nolint:noctx // each probe has its own limit
}

func report(cmd *exec.Cmd, progress io.Writer) ([]Probe, error) {
	var out bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", &out, progress
	ran := cmd.Run() // its status is 1 if a probe did not hold
	var r struct {
		OK     bool
		Probes []Probe
	}
	if err := json.Unmarshal(out.Bytes(), &r); err != nil || r.OK && ran != nil {
		return nil, fmt.Errorf("cordon redteam gave no report: %w", errors.Join(ran, err))
	}
	return r.Probes, nil
}
