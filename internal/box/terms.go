package box

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/secret"
	"cordon/internal/text"
	"cordon/internal/view"
)

// terms are what a run that joins gets.
type terms struct {
	argv, env []string
	harness   string
	timeout   policy.Duration // if it has none of its own
}

// shared lists the settings that hold for a whole box and not for one run.
func shared(p *policy.Policy) []policy.Setting {
	settings := slices.DeleteFunc(p.Settings(), func(s policy.Setting) bool { return s.Key == "run.env" || s.Key == "limits.timeout" })
	if p.Copy {
		settings = append(settings, policy.Setting{Key: "run.copy", Values: []string{"true"}})
	}
	return settings
}

// difference has a line for each key whose values differ.
func difference(has, wants []policy.Setting) (lines []string) {
	spell := func(settings []policy.Setting, key string) string {
		if i := slices.IndexFunc(settings, func(s policy.Setting) bool { return s.Key == key }); i >= 0 {
			return text.Shell(settings[i].Values...)
		}
		return "(none)"
	}
	for _, s := range slices.Concat(has, wants) {
		if old, asked := spell(has, s.Key), spell(wants, s.Key); old != asked {
			lines = append(lines, s.Key+": the box has "+old+"; asked for "+asked)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// checkPolicy refuses a policy other than the one that the box came up with,
// before or after its harness added to it.
func (l *liveBox) checkPolicy(asked keeper.Asked) error {
	if l.Policy.Strength() < asked.Least {
		return fault.New("box %s is live on the %s backend, and your policy asks for a box with %s", l.Name, l.Policy.Backend, asked.Least).
			Hint("end the box with `cordon down%s`, or use another with --box NAME", l.Name.Flag())
	}
	if !asked.Insists || len(difference(shared(l.Policy), asked.Settings)) == 0 {
		return nil
	}
	lines := difference(shared(l.asked), asked.Settings)
	if len(lines) == 0 {
		return nil
	}
	return fault.New("box %s is live under another policy", l.Name).
		Hint("  %s\nleave the flags out to take the box's policy, end the box with `cordon down%s`, or use another with --box NAME", strings.Join(lines, "\n  "), l.Name.Flag())
}

// admit works out a run that asks to join, or refuses it.
func (l *liveBox) admit(join *keeper.Join, note func(string)) (t terms, err error) {
	if l.Uncontained() {
		return t, l.errAlone()
	}
	if l.hosted != nil && l.hosted.Sealed {
		return t, l.errHosted()
	}
	if err := l.follow(join.Asked); err != nil {
		return t, err
	}
	if err := l.checkRoot(); err != nil {
		return t, err
	}
	if l.held != nil && l.lateRepo() != nil {
		note("the box came up before the project had a repository, so its commits are collected only by a run after `cordon down" + l.Name.Flag() + "`")
	}
	if err := l.checkPolicy(join.Asked); err != nil {
		return t, err
	}
	if !join.Insists && join.Project != l.asked.ProjectDigest() {
		note("warning: " + policy.ProjectFile + " or its trust has changed, but this run has the rules and grants that box " +
			string(l.Name) + " came up with; to take up the change: cordon down" + l.Name.Flag())
	}
	if err := l.tryKey(); err != nil {
		return t, err
	}
	host := l.Host
	host.Environ = join.Environ
	a, err := l.harnessOf(join, host, note)
	if err != nil {
		return t, err
	}
	// What was given to a warm box is for all its runs. A first run keeps its own.
	var env []policy.Variable
	if setup := l.access.setup; setup != nil {
		env = policy.HarnessLayer(setup).Run.Env
	}
	if a.setup != nil && a.harness != l.access.harness {
		env = append(env, policy.HarnessLayer(a.setup).Run.Env...)
	}
	if l.warm && !l.Guarded { // whose runs bring the configuration as it is now
		t.timeout = l.asked.Limits.Timeout
		for _, v := range l.asked.Env {
			if value, _ := l.asked.Passes(v.Name(), l.Host.Getenv); value != "" || strings.Contains(string(v), "=") {
				env = append(env, policy.Variable(v.Name()+"="+value))
			}
		}
	}
	t.argv, t.harness = a.argv, a.harness
	t.env = l.sandbox.view.Environment(host, join.Dir, append(env, join.Env...))
	return t, nil
}

// harnessOf works out the harness of a run that joins, as if it were alone, and
// refuses it if that would need more than the box has.
func (l *liveBox) harnessOf(join *keeper.Join, host view.Host, note func(string)) (*access, error) {
	b, project, p := *l.Box, *l.Project, *l.asked
	b.Project, b.Policy, b.Notify, project.Host = &project, &p, note, host
	p.Harness, p.Yolo, p.YoloByFlag, p.Env, p.Quiet = join.Harness, join.Yolo, join.YoloByFlag, join.Env, true
	a := &access{Box: &b, argv: join.Argv}
	profile, err := a.profile()
	if profile == nil {
		return a, cmp.Or(err, a.useHarness())
	}
	if lacks := l.lacksHosts(profile.Allow); len(lacks) > 0 && profile.Name != l.access.harness {
		return nil, l.unfitFor(profile.Name, lacks)
	}

	l.harnessing.Lock()
	defer l.harnessing.Unlock()
	a.vault, a.extra.Env = secret.NewVault(nil), map[string]string{}
	a.lookup = func(name string) (string, error) {
		value, err := l.access.lookup(name)
		if own := host.Getenv(name); err != nil && own != "" {
			return own, nil
		}
		return value, err
	}
	err = a.useHarness()
	if a.setup != nil {
		defer a.setup.Close()
	}
	if err != nil {
		return nil, err
	}
	lacks := l.lacksHosts(a.setup.Allow)
	for _, grant := range a.bound {
		if a.harness != l.access.harness || !slices.Contains(l.access.bound, grant) {
			lacks = append(lacks, grant)
		}
	}
	for _, path := range a.setup.Read {
		if l.work.far == nil && !l.sandbox.view.Shows(resolve(path)) {
			lacks = append(lacks, "a view of "+path)
		}
	}
	for _, path := range a.setup.Hide {
		if !slices.Contains(l.Policy.Hide, path) {
			lacks = append(lacks, "a mask over "+path)
		}
	}
	switch {
	case len(lacks) > 0:
		return nil, l.unfitFor(a.harness, lacks)
	case a.harness != l.access.harness:
		err = l.work.seedLive(a.setup)
	}
	return a, err
}

// lacksHosts returns those of the rules that the box does not have by now.
func (l *liveBox) lacksHosts(rules []string) (lacks []string) {
	has, _, _ := l.gateway.rules.Load().Describe()
	for _, rule := range rules {
		var one hostrule.List
		err := one.Allow(rule)
		needs, _, _ := one.Describe()
		if err != nil || slices.ContainsFunc(needs, func(need string) bool { return !slices.Contains(has, need) }) {
			lacks = append(lacks, rule)
		}
	}
	return lacks
}

func (l *liveBox) unfitFor(harness string, lacks []string) error {
	return fault.New("box %s is live without what %s needs: %s", l.Name, harness, strings.Join(lacks, ", ")).
		Hint("end it with `cordon down%s`, then `cordon up%[1]s --harness %s`; or use another box with --box NAME", l.Name.Flag(), harness)
}
