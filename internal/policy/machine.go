package policy

import (
	"reflect"
	"slices"
	"strings"

	"cordon/internal/hostrule"
)

// MachineFile caps every other layer. Nothing moves it or switches it off.
const MachineFile = "/etc/cordon/config.toml"

// capWith adds what the machine's file says. What restricts there applies. What
// would grant is only the most that the other layers may.
func (p *Policy) capWith(keys []Key, others, machine []entry) ([]entry, error) {
	machine = append(machine, implied(keys, machine)...)
	now := assemble(others)
	for i := range machine {
		m := &machine[i]
		rule, isRule := m.rule()
		switch class := m.key.Class(); {
		case isRule && rule.Decision == Allow, class == Grant && m.key.many():
			m.state = Ceiling
		case m.key.many(), class == Choice, class == Operator:
		case m.key.noWider(reflect.ValueOf(&now).Elem().FieldByIndex(m.key.index), m.value):
			m.state = Ceiling
		}
	}
	var err error
	if p.ceiling, p.ceilingBy, err = networkCeiling(machine); err != nil {
		return nil, err
	}
	for i := range others {
		if e := &others[i]; e.state == InForce && e.source != BuiltIn && p.exceeds(*e, machine) {
			_, e.partly = e.rule()
			e.state = Capped
		}
	}
	return append(others, machine...), nil
}

// implied caps at nothing each key that would be a way around a cap on another.
func implied(keys []Key, machine []entry) (more []entry) {
	find := func(name string) int {
		return slices.IndexFunc(machine, func(m entry) bool { return m.key.Name == name || name == "network.allow" && m.allowsHosts() })
	}
	for i := range keys {
		if at := find(keys[i].Tag.Get("with")); at >= 0 && find(keys[i].Name) < 0 {
			more = append(more, entry{key: &keys[i], value: reflect.MakeSlice(keys[i].Type, 0, 0), source: machine[at].source, role: Machine})
		}
	}
	return more
}

func (e entry) allowsHosts() bool {
	rule, _ := e.rule()
	return e.key.Name == "network.allow" || rule.Action == Network && rule.Decision == Allow
}

// networkCeiling lists the hosts that the machine's file allows or asks about.
// It is nil if that file does not speak of allowing any.
func networkCeiling(machine []entry) (ceiling *hostrule.List, source string, err error) {
	at := slices.IndexFunc(machine, entry.allowsHosts)
	if at < 0 {
		return nil, "", nil
	}
	ceiling = new(hostrule.List)
	for _, m := range machine {
		if rule, _ := m.rule(); rule.Action == Network && rule.Decision != Deny {
			if err := ceiling.Allow(rule.Match); err != nil {
				return nil, "", err
			}
		}
	}
	return ceiling, machine[at].source, nil
}

// exceeds reports whether an entry of another layer goes past the machine's.
func (p *Policy) exceeds(e entry, machine []entry) bool {
	if rule, ok := e.rule(); ok {
		if p.ceiling == nil || rule.Action != Network || rule.Decision == Deny {
			return false
		}
		hosts, _ := hostrule.WebHosts("allow", rule.Match)
		return !p.ceiling.Includes(hosts)
	}
	const ofProfiles = "run.env files.read secrets.bind secrets.expose"
	inProfiles := func(m entry) bool { return slices.Contains(strings.Fields(ofProfiles), m.key.Name) }
	switch {
	case e.role == Profile && inProfiles(e):
		return false // an agent does not start without them
	case e.key.Name == "harness" && slices.ContainsFunc(machine, inProfiles):
		return true // so no other layer may add to a profile
	}
	capped := false
	for _, m := range machine {
		switch {
		case m.key != e.key || m.name != e.name:
		case !e.key.many():
			return !e.key.noWider(e.value, m.value)
		case e.key.Class() == Restrict, e.key.Class() == Grant && e.within(m):
			return false
		default:
			capped = true
		}
	}
	return capped
}

// within reports whether an entry of a list grants no more than m does.
func (e entry) within(m entry) bool {
	if m.value.Type() != e.value.Type() {
		return false // m is the empty list
	}
	switch value := e.value.Interface().(type) {
	case Path:
		top := strings.TrimSuffix(resolved(m.value.String()), "/")
		return strings.HasPrefix(resolved(string(value))+"/", top+"/")
	case Variable:
		return m.value.String() == value.Name() || m.value.String() == string(value)
	case Binding:
		most := m.value.Interface().(Binding)
		return value.Name == most.Name && value.Host == most.Host && (most.Port == 0 || value.Port == most.Port) &&
			(most.Expires == 0 || value.Expires != 0 && value.Expires <= most.Expires) &&
			(most.Uses == 0 || value.Uses != 0 && value.Uses <= most.Uses)
	case PinRule:
		return strings.EqualFold(string(value), m.value.String())
	}
	return e.spell() == m.spell()
}
