package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
)

// Setting is one key of a policy, with its values in their normal spelling.
type Setting struct {
	Key    string
	Values []string
}

// Settings lists what the policy lets a run do. Order, repetition and spelling
// in the layers do not change it, and a key that says nothing is left out. Of
// variables it has only the names, since their values may be keys.
func (p *Policy) Settings() (settings []Setting) {
	add := func(key string, values ...string) {
		if len(values) > 0 {
			settings = append(settings, Setting{key, sorted(values)})
		}
	}
	addIf := func(set bool, key, value string) {
		if set {
			add(key, value)
		}
	}
	var names []string
	for _, v := range p.Env {
		names = append(names, v.Name())
	}
	allow, deny, pins := p.Network.Describe()
	l := p.Limits

	add("run.backend", string(p.Backend))
	add("run.workspace", string(p.Workspace))
	add("run.env", names...)
	addIf(p.WithoutLandlock, "run.without_landlock", "true")
	add("network.allow", allow...)
	add("network.deny", deny...)
	add("network.resolve", pins...)
	add("network.upstream_ca", p.UpstreamCAs...)
	add("network.publish", Spell(p.Published)...)
	add("network.host_port", Spell(p.HostPorts)...)
	add("network.host_socket", p.HostSockets...)
	addIf(p.SSHAgent, "network.ssh_agent", "true")
	add("secrets.bind", Spell(p.Secrets)...)
	add("secrets.expose", Spell(p.Exposed)...)
	add("files.read", p.Read...)
	add("files.write", p.Write...)
	add("files.hide", p.Hide...)
	add("files.hold", p.Hold...)
	addIf(l.Timeout != 0, "limits.timeout", l.Timeout.String())
	addIf(l.Memory != 0, "limits.memory", l.Memory.String())
	addIf(l.CPUs != 0, "limits.cpus", fmt.Sprint(l.CPUs))
	addIf(l.Pids != 0, "limits.pids", strconv.Itoa(int(l.Pids)))
	addIf(l.Tmp != 0, "limits.tmp", l.Tmp.String())
	addIf(l.MinFreeDisk != 0, "limits.min_free_disk", l.MinFreeDisk.String())
	addIf(p.Unlisted == Ask, "network.unlisted", string(Ask))
	addIf(p.ceiling != nil, "network.capped", "true")
	add("rule", p.spellRules()...)
	for _, key := range Declared() {
		if !spelledAbove(key.Name) && key.Tag.Get("digest") != "-" {
			add(key.Name, p.changed(key)...)
		}
	}
	return settings
}

// spelledAbove reports whether Settings has a normal form of its own for a key.
func spelledAbove(name string) bool {
	switch name {
	case "run.backend", "run.workspace", "run.env", "run.without_landlock", "network.allow", "network.deny", "network.resolve",
		"network.upstream_ca", "network.publish", "network.host_port", "network.host_socket", "network.ssh_agent", "network.unlisted",
		"secrets.bind", "secrets.expose", "files.read", "files.write", "files.hide", "files.hold",
		"limits.timeout", "limits.memory", "limits.cpus", "limits.pids", "limits.tmp", "limits.min_free_disk", "rule":
		return true
	}
	return false
}

// changed spells a key's values, unless they are the default. So a new key
// leaves the digest of a policy that does not use it as it was.
func (p *Policy) changed(key Key) (values []string) {
	for _, e := range p.entries {
		if e.key.Name != key.Name || e.state != InForce {
			continue
		}
		if !key.many() {
			values = nil
			if unset := reflect.Zero(key.Type); key.same(e.value, unset) {
				continue
			}
		}
		values = append(values, e.spell())
	}
	return values
}

// spellRules lists the rules, but for the built-in ones and those that are in
// network.allow and network.deny.
func (p *Policy) spellRules() (lines []string) {
	for i := range p.rules {
		if r := &p.rules[i]; r.source != BuiltIn && (r.Action != Network || r.Decision == Ask || r.scope == ofMachine) {
			lines = append(lines, r.spell()...)
		}
	}
	return lines
}

// Canonical returns the policy's Settings as the bytes that Digest covers.
func (p *Policy) Canonical() (data []byte) {
	for _, s := range p.Settings() {
		data = fmt.Appendf(data, "%s %q\n", s.Key, s.Values)
	}
	return data
}

// ProjectDigest identifies the Settings that the project's file asks for, and
// whether it is trusted. No other layer changes it.
func (p *Policy) ProjectDigest() string {
	var said []string
	for _, e := range p.entries {
		if (e.role == Trusted || e.role == Untrusted) && e.key.Tag.Get("digest") != "-" {
			said = append(said, fmt.Sprintf("%t %s %s", e.role == Trusted, e.key.Name, e.spell()))
		}
	}
	if len(said) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", sorted(said))))
}

// Digest identifies the policy's Settings.
func (p *Policy) Digest() string {
	sum := sha256.Sum256(p.Canonical())
	return "sha256:" + hex.EncodeToString(sum[:])
}
