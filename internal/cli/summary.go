package cli

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/box"
	"cordon/internal/egress"
	"cordon/internal/hostrule"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
)

// mostListed bounds each list in a summary.
const mostListed = 8

// explainEnding names a limit that ended the run. Even -q does not silence it.
func (a *app) explainEnding(end box.Ending) {
	if end.ByLimit {
		a.note("the command " + end.Reason)
	}
}

// summarise ends a run with what was refused, what changed and what to type.
func (a *app) summarise(b *box.Box, r box.Result) {
	a.refusals(b, r)
	if failedUnexplained(r) {
		a.closedPlaces(b)
		a.missingUDP(b)
	}
	a.summarisePending(b, r)
	if b.Uncontained() && r.Layers != nil {
		a.note("this run was " + ranUncontained)
	}
}

// failedUnexplained reports whether the command failed, and nothing in the summary may be the cause.
func failedUnexplained(r box.Result) bool {
	return r.Code != 0 && r.Code < box.StatusRefused && !r.ByLimit && len(r.Refused)+len(r.Unreached)+len(r.Commands) == 0
}

// missingUDP follows a failure in a box whose names resolve only over TCP. The
// gateway never hears of a look-up that could not be sent.
func (a *app) missingUDP(b *box.Box) {
	if allow, _, _ := b.Policy.Network.Describe(); len(allow) > 0 && (b.Policy.Backend == policy.Landlock || b.Policy.Backend == policy.Kubernetes) {
		a.note("this box has no UDP; if a name did not resolve, the program must honour HTTPS_PROXY or look it up through glibc")
	}
}

// closedPlaces follows a failure on the landlock backend. Nothing reports what
// Landlock refused, and a program's own "Permission denied" seldom names the path.
func (a *app) closedPlaces(b *box.Box) {
	if b.Policy.Backend != policy.Landlock {
		return
	}
	closed := slices.DeleteFunc([]string{"/tmp", view.SharedMemory}, func(dir string) bool { return slices.Contains(b.Policy.Write, dir) })
	if len(closed) > 0 {
		a.notef("the landlock backend closes %s by policy; if the command was denied that, have it use $TMPDIR, or share the host's: --write %s",
			strings.Join(closed, " and "), strings.Join(closed, " --write "))
	}
}

// refusals is the part of a summary that an agent needs too.
func (a *app) refusals(b *box.Box, r box.Result) {
	for i, refusal := range r.Refused {
		if i == mostListed {
			a.notef("refused %s; `cordon log%s` has them all", text.Count(len(r.Refused)-i, "more host"), a.inBox(b))
			break
		}
		// The commands of hooks and shims take no flags.
		if host, ok := strings.CutPrefix(refusal.Flag, "--allow "); ok && b.Guarded && !strings.Contains(host, " --") {
			refusal.Flag = fmt.Sprintf("the user can run `cordon allow%s %s`", a.inBox(b), host)
		}
		a.note(describeRefusal(refusal))
	}
	for i, miss := range r.Unreached {
		if i == mostListed {
			a.note("allowed, but not reached: " + text.Count(len(r.Unreached)-i, "more host"))
			break
		}
		a.notef("allowed, but not reached: %s%s (%s)", place(miss.Host, miss.Port), howOften(miss), miss.Reason)
	}
	for i, c := range r.Commands {
		if i == mostListed {
			a.notef("refused %s; `cordon log%s` has them all", text.Count(len(r.Commands)-i, "more command"), a.inBox(b))
			break
		}
		a.note(c.String() + "; " + c.Remedy)
	}
	for _, why := range r.Unsigned[:min(len(r.Unsigned), mostListed)] {
		a.note("refused by policy: a signature from your ssh-agent (" + why + ")")
	}
}

func (a *app) summarisePending(b *box.Box, r box.Result) {
	switch in := a.inBox(b); {
	case r.Pending.Empty():
	case b.Policy.Throwaway:
		a.note("dropped with the throwaway box: " + describePending(r.Pending))
	default:
		a.notef("pending in box %s: %s", b.Name, describePending(r.Pending))
		for i, c := range r.Pending.Changes() {
			if i == mostListed {
				fmt.Fprintf(a.stderr, "  ... and %d more\n", r.Pending.Count()-i)
				break
			}
			held := ""
			if c.Held {
				held = " (held)"
			}
			fmt.Fprintf(a.stderr, "  %-8s  %s%s\n", c.Status, text.Escape(c.Path), held)
		}
		a.notef("next: cordon diff%s, then cordon apply%s or cordon discard%s", in, in, in)
	}
}

// place spells a host and a port. A look-up has no port.
func place(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func howOften(r egress.Refusal) string {
	if r.Count > 1 {
		return fmt.Sprintf(", %d times", r.Count)
	}
	return ""
}

func describeRefusal(r egress.Refusal) string {
	line := "refused by policy: " + place(r.Host, r.Port)
	if r.Host == "" {
		line = "refused: other connections"
	}
	line += howOften(r)
	if r.Flag == "" {
		return line + " (" + r.Reason + ")"
	}
	line += " (" + r.Reason + "); to allow it: " + r.Flag
	// A package manager that gets its index is next refused its files.
	if preset := hostrule.PresetWith(r.Host); preset != "" && r.Flag == "--allow "+r.Host {
		line += ", or --allow " + preset + " for the hosts that go with it too"
	}
	return line
}

// describePending counts a box's work, as "2 changes, 1 commit".
func describePending(p box.Pending) string {
	var parts []string
	if n := p.Count(); n > 0 {
		parts = append(parts, text.Count(n, "change"))
	}
	if parts = append(parts, countWork(p.Git)...); p.Elsewhere != "" {
		parts = append(parts, "unfetched work")
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}
