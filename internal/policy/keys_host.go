package policy

import (
	"reflect"
	"slices"

	"cordon/internal/fault"
)

// HostKeys is the [host] table.
type HostKeys struct {
	Enabled *bool `toml:"enabled" class:"operator" digest:"-" doc:"Allow the host backend, which contains nothing. Only your own file can; false in the machine's file forbids it."`
}

// CheckHost refuses the host backend unless the operator's own file allows it,
// and the machine's does not forbid it.
func (p *Policy) CheckHost() error {
	allowed := false
	for _, e := range p.entries {
		if e.key.Name != "host.enabled" {
			continue
		}
		switch on := e.value.Elem().Bool(); {
		case e.role == Machine && !on:
			return fault.Usage("the host backend is forbidden on this machine (%s)", e.source).Hint("use --backend native")
		case e.role == Own && !e.byFlag:
			allowed = on
		}
	}
	if !allowed {
		return fault.Usage("the host backend contains nothing, and you have not allowed it").
			Hint("use --backend native or, to run commands with all your own access, put this in your config.toml:\n  [host]\n  enabled = true")
	}
	return nil
}

// Demand is something that a layer asks a backend to uphold.
type Demand struct{ Key, Value, Source string }

// Demands lists what is in force beyond the defaults, and the machine's ceilings.
// A rule's key is "rule." and its action.
func (p *Policy) Demands() (demands []Demand) {
	for i, e := range p.entries {
		replaces := func(later entry) bool { return later.key == e.key && later.state == InForce }
		switch {
		case e.state == Ceiling:
		case e.source == BuiltIn, e.state != InForce && !e.partly:
			continue
		case !e.key.many() && slices.ContainsFunc(p.entries[i+1:], replaces):
			continue
		case e.value.Kind() == reflect.Pointer && e.value.Elem().Kind() == reflect.Bool && !e.value.Elem().Bool() && (e.role != Machine || e.key.Class() != Grant):
			continue // a switch that is off
		}
		d := Demand{e.key.Name, e.spell(), e.source}
		if rule, ok := e.value.Interface().(Rule); ok {
			d.Key = "rule." + string(rule.Action)
		}
		demands = append(demands, d)
	}
	return demands
}

// writeThroughOnHost takes the default workspace out where there can be no other
// than the project itself. One that was asked for stays, to be refused.
func (p *Policy) writeThroughOnHost() {
	var backend BackendName
	for _, e := range p.entries {
		if e.key.Name == "run.backend" && e.state == InForce {
			backend = BackendName(e.value.String())
		}
	}
	for i := range p.entries {
		if e := &p.entries[i]; backend == Host && e.source == BuiltIn && e.key.Name == "run.workspace" {
			e.value = reflect.ValueOf(Direct)
		}
	}
}
