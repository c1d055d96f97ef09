package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/inputs"
)

// maxTables bounds each of setup, prep, services, volumes and mcp in one file.
const maxTables = 64

// Pattern names files of the project, as package inputs reads it.
type Pattern string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(b []byte) error {
	*p = Pattern(b)
	return inputs.Check(string(b))
}

// checkEnvironment checks what no single value can tell.
func (l *Layer) checkEnvironment() (err error) {
	if max(len(l.Setup), len(l.Prep), len(l.Services), len(l.Volumes), len(l.MCP)) > maxTables {
		return fault.Usage("%s: there can be at most %d each of setup, prep, services, volumes and mcp", l.Name, maxTables)
	}
	fail := func(key, name string, n int, cause error) {
		if err == nil && cause != nil {
			err = fault.Usage("%s: %.100s: %w", l.source(&Key{Name: key}, name, n), strings.TrimSuffix(key+"."+name, "."), cause)
		}
	}
	for n, step := range l.Setup {
		fail("setup", "", n, checkArgv(step.Run))
	}
	for n, prep := range l.Prep {
		fail("prep", "", n, checkArgv(prep.Run))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Tasks)) {
		fail("tasks", name, 0, cmp.Or(CheckName(strings.ReplaceAll(name, ":", "-")), checkArgv(cmp.Or(l.Tasks[name], &Task{}).Run)))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Services)) {
		s := cmp.Or(l.Services[name], &Service{})
		fail("services", name, 0, cmp.Or(CheckName(name), checkArgv(s.Run), s.Ready.check()))
	}
	for _, name := range slices.Sorted(maps.Keys(l.MCP)) {
		fail("mcp", name, 0, cmp.Or(CheckName(name), cmp.Or(l.MCP[name], &Plugin{}).check()))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Volumes)) {
		if fail("volumes", name, 0, CheckName(name)); cmp.Or(l.Volumes[name], &Volume{}).Path == "" {
			fail("volumes", name, 0, errors.New(`it needs a path, as in path = "~/.cache/build"`))
		}
	}
	return cmp.Or(err, l.checkChecks())
}

// CheckName checks the name of a task, a service or a volume.
func CheckName(name string) error {
	if new(BoxName).UnmarshalText([]byte(name)) != nil {
		return errors.New("a name has up to 63 letters, digits, '-', '_' and '.', and starts with a letter or digit")
	}
	return nil
}

func (r Readiness) check() error {
	switch _, err := url.ParseRequestURI(r.HTTP); {
	case r.Run != nil && (r.Port != 0 || r.HTTP != ""):
		return errors.New("ready takes a port or a command, not both")
	case r.Run != nil:
		return checkArgv(r.Run)
	case r.HTTP != "" && (r.Port == 0 || r.HTTP[0] != '/' || err != nil):
		return errors.New(`ready.http is a path on ready.port, as in ready = { port = 3000, http = "/health" }`)
	case r.Timeout != 0 && r.Port == 0:
		return errors.New("ready has a timeout, but no port or command to try")
	}
	return nil
}

// environmentKeys lists the keys of the table of the environment that a key lies in, if any.
func environmentKeys(key string) []string {
	parts := append(strings.Split(key, "."), "")
	named := parts[0] + "." + parts[1]
	switch parts[0] {
	case "setup":
		return keysOf("setup", reflect.TypeFor[Step]())
	case "prep":
		return keysOf("prep", reflect.TypeFor[Prep]())
	case "tasks":
		return keysOf(named, reflect.TypeFor[Task]())
	case "checks":
		return keysOf(named, reflect.TypeFor[Check]())
	case "services":
		return append(keysOf(named, reflect.TypeFor[Service]()), keysOf(named+".ready", reflect.TypeFor[Readiness]())...)
	case "mcp":
		return keysOf(named, reflect.TypeFor[Plugin]())
	case "volumes":
		return keysOf(named, reflect.TypeFor[Volume]())
	}
	return nil
}

// Nearest returns the name that takes the fewest edits to reach, or "" if there are none.
func Nearest(name string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	name = strings.ToLower(name[:min(len(name), 100)])
	return slices.MinFunc(names, func(a, b string) int { return edits(name, strings.ToLower(a)) - edits(name, strings.ToLower(b)) })
}

// SourcedPrep is a prep command that is in force, with where it was given.
type SourcedPrep struct {
	Prep
	Source    string
	OfProject bool
}

// Preps lists the prep commands in the order in which they run.
func (p *Policy) Preps() (preps []SourcedPrep) {
	for _, e := range p.entries {
		if e.key.Name == "prep" && e.state == InForce {
			preps = append(preps, SourcedPrep{e.value.Interface().(Prep), e.source, e.role == Trusted || e.role == Untrusted})
		}
	}
	return preps
}

// VolumePath returns the absolute path at which a box sees a volume.
func (p *Policy) VolumePath(name string) string {
	return string(p.absolute(p.project, p.Config.Volumes[name].Path))
}

// ServiceOrder lists the services by name, but each behind those that it comes after.
func (p *Policy) ServiceOrder() (order []string, err error) {
	services := p.Config.Services
	var visit func(name string, waiting []string) error
	visit = func(name string, waiting []string) error {
		switch {
		case slices.Contains(order, name):
			return nil
		case slices.Contains(waiting, name):
			return fmt.Errorf("services wait for each other: %s after %s", strings.Join(waiting, " after "), name)
		case services[name] == nil:
			return fmt.Errorf("service %s comes after %.100q, which is no service", waiting[len(waiting)-1], name)
		}
		for _, other := range services[name].After {
			if err := visit(other, append(waiting, name)); err != nil {
				return err
			}
		}
		order = append(order, name)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if err := visit(name, nil); err != nil {
			return nil, fault.Usage("%w", err)
		}
	}
	return order, nil
}
