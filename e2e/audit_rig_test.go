//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"cordon/internal/audit/ledger"
)

// auditCalc has two planted bugs, far enough apart for each to have a fix of its own.
const auditCalc = `add() {
	echo $(($1 - $2))
}

# The helpers below are used by the report.

half() {
	echo $(($1 / 3))
}
`

// The scripted roles. Each reports as the real ones are told to.
const (
	auditPlans   = `cordon report pass --title arithmetic calc.sh`
	auditFileAdd = `cordon report finding --at calc.sh:2 --quote '$1 - $2' --title 'add subtracts' --severity major`
	auditFileDiv = `cordon report finding --at calc.sh:7-9 --quote '$1 / 3' --title 'half gives a third' --severity minor`
	auditFinds   = auditFileAdd + "\n" + auditFileDiv + "\ncordon report coverage"
	auditMends   = `case $brief in
*'title: "add subtracts"'*) sed -i 's/$1 - $2/$1 + $2/' calc.sh; echo '. ./calc.sh; test $(add 2 3) = 5' > add_test.sh;;
*) sed -i 's,$1 / 3,$1 / 2,' calc.sh;;
esac
`
	auditFixes  = auditMends + `cordon report fix "$CORDON_FINDING"`
	auditCloses = `cordon report verdict "$CORDON_FINDING" closed`
)

// auditWorld is a repository with planted bugs, and a user whose roles are scripts.
type auditWorld struct {
	*world
	roles map[string]string
	// more is put in the configuration before the roles.
	more string
}

func withAudit(w *world) *auditWorld {
	w.write("calc.sh", auditCalc)
	w.write("README.md", "A calculator.\n")
	w.gitInit()
	a := &auditWorld{world: w, roles: map[string]string{"planner": auditPlans, "auditor": auditFinds, "remediator": auditFixes, "verifier": auditCloses}}
	a.configure()
	return a
}

func newAudit(t *testing.T) *auditWorld {
	t.Parallel()
	return withAudit(asUser(t))
}

// auditPrelude gives a script its brief, and `refused WHY CMD...`, which wants a
// command to fail for that reason. Any other failure ends the script.
const auditPrelude = `set -e
brief=$(cat)
refused() { why=$1; shift; said=$("$@" 2>&1) && { echo "was not refused: $*" >&2; exit 9; }
	case $said in *"$why"*) ;; *) echo "$*:" $said >&2; exit 9;; esac; }
`

func (a *auditWorld) configure() {
	config := a.more + "\n[audit.roles]\n"
	for _, role := range slices.Sorted(maps.Keys(a.roles)) {
		command := a.roles[role]
		if !strings.HasPrefix(command, `["`) {
			command = fmt.Sprintf(`["sh", "-c", %q]`, auditPrelude+command)
		}
		config += role + " = " + command + "\n"
	}
	a.write(a.home+"/.config/cordon/config.toml", config)
}

// cast gives a role a script, or a command in TOML.
func (a *auditWorld) cast(role, script string) {
	a.roles[role] = script
	a.configure()
}

func (a *auditWorld) audit(args ...string) result {
	a.t.Helper()
	return a.cordon(append([]string{"audit"}, args...)...)
}

// toGate starts an audit, runs it to the gate, and accepts some findings.
func (a *auditWorld) toGate(accept ...string) {
	a.t.Helper()
	a.audit("init").ok()
	a.audit("loop").exits(3).omits("exit status")
	for _, id := range accept {
		a.audit("triage", id, "accept").ok()
	}
}

// auditStatus is what `status --json` prints.
type auditStatus struct {
	Commit, Phase string
	Running       bool
	Spent         ledger.Spent
	Findings      []struct {
		ID, Status, Title, Locator, Drift, Class, Escalated, Independence string
		DuplicateOf                                                       string `json:"duplicate_of"`
		Moved                                                             bool
	}
	Passes     []ledger.Pass
	Dispatches []ledger.Dispatch
}

func (a *auditWorld) now() (s auditStatus) {
	a.t.Helper()
	a.audit("status", "--json").ok().decode(&s)
	return s
}

// has wants the findings to have just these statuses.
func (a *auditWorld) has(want ...string) auditStatus {
	a.t.Helper()
	s := a.now()
	var got []string
	for _, f := range s.Findings {
		got = append(got, f.Status)
	}
	if !slices.Equal(got, want) {
		a.t.Fatalf("the findings are %v, want %v\n%s", got, want, a.audit("status").stdout)
	}
	return s
}

// rolesRun spells the role of each dispatch by its first letter.
func (s auditStatus) rolesRun() (letters string) {
	for _, d := range s.Dispatches {
		letters += string(d.Role[:1])
	}
	return letters
}
