package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
	return settings
}

// Digest identifies the policy's Settings.
func (p *Policy) Digest() string {
	sum := sha256.New()
	for _, s := range p.Settings() {
		_, _ = fmt.Fprintf(sum, "%s %q\n", s.Key, s.Values)
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}
