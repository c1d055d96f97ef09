package policy

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/sys"
	"cordon/internal/wire"
)

// withProject adds what the project's file says. What provably tightens goes on
// top of all else. The rest needs trust, and then ranks below the flags.
func (p *Policy) withProject(own, project, machine []entry) ([]entry, error) {
	now, said := baseline{Policy: p, settings: assemble(own)}, map[[2]string]bool{}
	now.assumeLimits(own, machine)
	for _, e := range own {
		said[[2]string{e.key.Name, e.spell()}] = true
		if rule, _ := e.rule(); rule.Action == Network && rule.Decision == Allow {
			if err := now.allowed.Allow(rule.Match); err != nil {
				return nil, err
			}
		}
	}
	var tight, wide []entry
	for _, e := range project {
		if e.key.Class() == Operator {
			return nil, fault.Usage("%s: %s cannot be set by a project, trusted or not", e.source, strings.TrimSuffix(e.key.Name+"."+e.name, ".")).Hint("move it to your own config.toml")
		}
		if err := refuseWeaker(e, own, &now.settings.Run); err != nil {
			return nil, err
		}
		if e.widens = !now.tightenedBy(e); !e.widens {
			tight = append(tight, e)
			continue
		}
		byFlag := func(o entry) bool { return o.key == e.key && o.byFlag }
		switch {
		case e.role == Trusted || wire.TrustOff:
		case e.key.many() && said[[2]string{e.key.Name, e.spell()}], !e.key.many() && slices.ContainsFunc(own, byFlag):
			e.state = Overridden // trust would change nothing
		default:
			e.state = HeldBack
			rule, _ := e.rule()
			e.partly = rule.Decision == Ask
		}
		wide = append(wide, e)
	}
	flags := slices.IndexFunc(own, func(e entry) bool { return e.byFlag })
	if flags < 0 {
		flags = len(own)
	}
	return slices.Concat(own[:flags], wide, own[flags:], tight), nil
}

// baseline is what would be in force without the project's file.
type baseline struct {
	*Policy
	settings Layer
	allowed  hostrule.List
	hides    int // how many of the project's have been looked up
}

// assumeLimits adds the backend's own limits where the other layers set none,
// since a project's higher figure would replace them.
func (b *baseline) assumeLimits(own, machine []entry) {
	isCeiling := func(e entry) bool { return e.key.Class() == Grant }
	others := assemble(slices.DeleteFunc(slices.Concat(own, machine), isCeiling))
	usual := others.Run.Backend.DefaultLimits()
	if others.Run.Backend == VM {
		usual = roomInVM(others.VM.Acceleration)
	}
	waived := func(name LimitName) bool {
		return others.Run.Backend == Container && slices.Contains(others.Container.WithoutLimits, name)
	}
	if others.Limits.Memory == 0 && !waived(MemoryLimit) {
		b.settings.Limits.Memory = usual.Memory
	}
	if others.Limits.CPUs == 0 && !waived(CPULimit) {
		b.settings.Limits.CPUs = usual.CPUs
	}
}

// maxUntrustedHides bounds the look-ups that a repository can cause.
const maxUntrustedHides = 256

// tightenedBy reports whether an entry can give a box nothing, and take nothing
// from the review, that the baseline would not.
func (b *baseline) tightenedBy(e entry) bool {
	rule, isRule := e.rule()
	switch {
	case rule.Action == Network && rule.Decision == Ask:
		// Other actions are allowed unless a rule says otherwise. A host is not, so
		// a question about one may be a way in.
		hosts, _ := hostrule.WebHosts("ask about", rule.Match)
		return hosts.OnlyNames() && b.allowed.Includes(hosts)
	case isRule:
		return rule.Decision != Allow
	case !e.key.many():
		return e.key.noWider(e.value, reflect.ValueOf(&b.settings).Elem().FieldByIndex(e.key.index))
	case e.key.Class() == Named:
		return !reflect.ValueOf(&b.settings).Elem().FieldByIndex(e.key.index).MapIndex(reflect.ValueOf(e.name)).IsValid()
	case e.key.Name == "secrets.redact":
		return false // it has a secret looked up, and tells a right guess at it from a wrong one
	case e.key.Name == "files.hold":
		return !strings.HasPrefix(e.value.String(), "!") // which would release what another line holds
	case e.key.Name == "files.hide":
		b.hides++
		return b.hides <= maxUntrustedHides && b.hidesOwnFiles(e.value.String())
	}
	return e.key.Class() == Restrict
}

// hidesOwnFiles reports whether a pattern covers nothing but files of the work
// tree. Elsewhere it could take away settings and tools that restrain a box, or
// what cordon needs of the git directory to bring commits to the review.
func (p *Policy) hidesOwnFiles(pattern string) bool {
	const maxWild = 2 // each one multiplies the directories that are read
	rest, inside := strings.CutPrefix(pattern, p.project+"/")
	wild := 0
	for name := range strings.SplitSeq(rest, "/") {
		if strings.ContainsAny(name, `*?[\`) {
			wild++
		}
	}
	if !inside || wild > maxWild {
		return false
	}
	matches, _ := filepath.Glob(strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(p.project) + "/" + rest)
	for _, match := range append(matches, pattern) {
		if rest, inside := strings.CutPrefix(resolved(match), p.project+"/"); !inside || strings.Contains("/"+rest+"/", "/.git/") {
			return false
		}
	}
	return true
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if to, err := sys.Resolve(path); err == nil {
		return to
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}
