// Package policy turns layers of configuration into the one value that a run
// obeys.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/hostrule"
)

// Defaults.
const (
	// DefaultPids applies where it can be enforced, unless Limits.Pids is set.
	DefaultPids = 4096
	defaultTmp  = 4 << 30
	defaultKeep = 30 * 24 * time.Hour
)

// Policy is everything that configuration and flags decide.
type Policy struct {
	Box             BoxName
	Backend         BackendName
	Workspace       Workspace
	Copy            bool // use the copying workspace even where an overlay would do
	Throwaway       bool
	WithoutLandlock bool
	Plan, Quiet     bool

	Network           hostrule.List
	Read, Write, Hide []string // absolute; Hide may hold glob patterns
	Hold              []string
	Env               []Variable
	Limits            Limits
	Keep              time.Duration // how long gc keeps what is unused

	hiddenByFlag []string
}

// Merge lays each layer over the defaults and the layers before it.
func Merge(project, home string, layers ...Layer) (*Policy, error) {
	p := &Policy{Box: DefaultBox, Backend: Native, Workspace: Review, Limits: Limits{Tmp: defaultTmp}, Keep: defaultKeep}
	for _, l := range layers {
		p.Box = cmp.Or(l.Run.Box, p.Box)
		p.Backend = cmp.Or(l.Run.Backend, p.Backend)
		p.Workspace = cmp.Or(l.Run.Workspace, p.Workspace)
		p.Copy = *cmp.Or(l.Run.Copy, &p.Copy)
		p.Throwaway = *cmp.Or(l.Run.Rm, &p.Throwaway)
		p.Plan = *cmp.Or(l.Run.Plan, &p.Plan)
		p.Quiet = *cmp.Or(l.Run.Quiet, &p.Quiet)
		p.WithoutLandlock = *cmp.Or(l.Run.WithoutLandlock, &p.WithoutLandlock)
		p.Env = append(p.Env, l.Run.Env...)
		p.Keep = cmp.Or(time.Duration(l.GC.Keep), p.Keep)
		p.Limits = Limits{
			Timeout:     cmp.Or(l.Limits.Timeout, p.Limits.Timeout),
			Memory:      cmp.Or(l.Limits.Memory, p.Limits.Memory),
			CPUs:        cmp.Or(l.Limits.CPUs, p.Limits.CPUs),
			Pids:        cmp.Or(l.Limits.Pids, p.Limits.Pids),
			Tmp:         cmp.Or(l.Limits.Tmp, p.Limits.Tmp),
			MinFreeDisk: cmp.Or(l.Limits.MinFreeDisk, p.Limits.MinFreeDisk),
		}

		dir := cmp.Or(l.Dir, project)
		p.Read = append(p.Read, absolute(l.Files.Read, dir, home)...)
		p.Write = append(p.Write, absolute(l.Files.Write, dir, home)...)
		p.Hide = append(p.Hide, absolute(l.Files.Hide, dir, home)...)
		if l.Dir != "" {
			p.hiddenByFlag = absolute(l.Files.Hide, dir, home)
		}
		p.Hold = append(p.Hold, l.Files.Hold...)

		err := errors.Join(
			addRules(l.Network.Allow, p.Network.Allow),
			addRules(l.Network.Deny, p.Network.Deny),
			addRules(l.Network.Resolve, p.Network.Pin),
		)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func absolute(paths []Path, dir, home string) []string {
	out := make([]string, len(paths))
	for i, path := range paths {
		switch name := string(path); {
		case name == "~" || strings.HasPrefix(name, "~/"):
			out[i] = filepath.Join(home, name[1:])
		case filepath.IsAbs(name):
			out[i] = filepath.Clean(name)
		default:
			out[i] = filepath.Join(dir, name)
		}
	}
	return out
}

// HiddenByFlag reports whether an entry of Hide was named for this very run. One
// from a file is meant for all projects, and may well match nothing in this one.
func (p *Policy) HiddenByFlag(pattern string) bool { return slices.Contains(p.hiddenByFlag, pattern) }

// EnvNames lists the variables that are passed or set. Their values may be
// keys, so they go in no plan and no digest.
func (p *Policy) EnvNames() []string {
	var names []string
	for _, v := range p.Env {
		names = append(names, v.Name())
	}
	return sorted(names)
}

// Digest identifies what the policy lets a run do. Order, repetition and
// spelling do not change it, and nor does a setting that is left out.
func (p *Policy) Digest() string {
	sum := sha256.New()
	add := func(key string, values ...string) {
		for _, value := range sorted(values) {
			_, _ = fmt.Fprintf(sum, "%s %q\n", key, value)
		}
	}
	addLimit := func(key string, value float64) {
		if value != 0 {
			add(key, fmt.Sprint(value))
		}
	}
	allow, deny, pins := p.Network.Describe()
	add("backend", string(p.Backend))
	add("workspace", string(p.Workspace))
	add("allow", allow...)
	add("deny", deny...)
	add("resolve", pins...)
	add("read", p.Read...)
	add("write", p.Write...)
	add("hide", p.Hide...)
	add("hold", p.Hold...)
	add("env", p.EnvNames()...)
	addLimit("timeout", float64(p.Limits.Timeout))
	addLimit("memory", float64(p.Limits.Memory))
	addLimit("cpus", float64(p.Limits.CPUs))
	addLimit("pids", float64(p.Limits.Pids))
	addLimit("tmp", float64(p.Limits.Tmp))
	addLimit("min_free_disk", float64(p.Limits.MinFreeDisk))
	if p.WithoutLandlock {
		add("without", "landlock")
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}

func sorted(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
