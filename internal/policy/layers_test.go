package policy

import (
	"cmp"
	"net/http/httptest"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/harness"
)

// stack is the content of each layer.
type stack struct {
	machine, own, flags, project string
	trusted                      bool
	root                         string
}

func (s stack) merge() (*Policy, error) {
	var layers []Layer
	for i, content := range []string{s.machine, s.own, s.flags, s.project} {
		l, err := Parse([]string{"machine", "own", "", "project"}[i], []byte(content))
		if err != nil {
			return nil, err
		}
		layers = append(layers, l)
	}
	root := cmp.Or(s.root, "/project")
	layers[0].Role, layers[2].Dir, layers[2].lines, layers[3].Role = Machine, root, nil, Untrusted
	if s.trusted {
		layers[3].Role = Trusted
	}
	return Merge(root, "/home/u", layers...)
}

func (s stack) policy(t *testing.T) *Policy {
	t.Helper()
	p, err := s.merge()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// sameValues compares what keys came to, whichever layer said it.
func sameValues(a, b *Policy) bool {
	for _, key := range Declared() {
		x, y := reflect.ValueOf(a.Config).FieldByIndex(key.index), reflect.ValueOf(b.Config).FieldByIndex(key.index)
		if !key.same(x, y) {
			return false
		}
	}
	return true
}

const operator = "limits = {timeout = '1h', memory = '1G', cpus = 2}\nfiles.hold = ['deploy/']\n"

func widenings() []string {
	return []string{
		"run.box = 'other'", "run.workspace = 'direct'", "run.env = ['AWS_KEY']", "run.env = ['A=1']", "run.harness = 'none'", "run.yolo = true",
		"run.copy = true", "run.rm = true", "run.plan = true", "run.quiet = true", "run.without_landlock = true",
		"network.allow = ['a.test']", "network.unlisted = 'ask'", "network.resolve = ['a.test=127.0.0.1']", "network.upstream_ca = ['/ca.pem']",
		"network.publish = ['80']", "network.host_port = [22]", "network.host_socket = ['/s']", "network.ssh_agent = true",
		"secrets.bind = ['K@a.test']", "secrets.expose = ['K']", "files.read = ['~']", "files.write = ['/srv']",
		"files.hold = ['!deploy/']", "files.hide = ['/etc/gitconfig']", "files.hide = ['../x']", "files.hide = ['.git/refs']", "files.hide = ['*/*/*']",
		"limits.timeout = '2h'", "limits.memory = '2G'", "limits.cpus = 3", "limits.pids = 5000", "limits.tmp = '5G'", "limits.min_free_disk = '1M'",
		"harness.claude.allow = ['a.test']", "harness.claude.keys.api.url = 'https://a.test'", "harness.make.copy = ['.ssh']",
		rules("allow exec git push*"), rules("allow network a.test"), rules("ask network a.test"), rules("allow apply *"), rules("allow secret *"),
	}
}

func TestWhatWidensIsHeldBackUntilTrusted(t *testing.T) {
	without := stack{own: operator}.policy(t)
	for _, line := range widenings() {
		p := stack{own: operator, project: line}.policy(t)
		if notices := p.Notices(); !sameValues(p, without) || len(notices) != 1 || !strings.Contains(notices[0], "cordon trust") {
			t.Errorf("%s is not held back: %q", line, notices)
		}
		decides(t, p, "deny network a.test", "ask exec git push")
		if p = (stack{own: operator, project: line, trusted: true}).policy(t); sameValues(p, without) || p.Notices() != nil {
			t.Errorf("%s has no effect once trusted", line)
		}
	}
}

func TestWhatTightensNeedsNoTrustAndBeatsFlags(t *testing.T) {
	const flags = "run = {workspace = 'direct', yolo = true}\nnetwork = {ssh_agent = true, unlisted = 'ask'}\nlimits.timeout = '3h'"
	for _, line := range []string{
		"run.workspace = 'review'", "run.workspace = 'readonly'", "run.yolo = false", "network.ssh_agent = false", "network.unlisted = 'deny'",
		"network.deny = ['*']", "files.hide = ['.env', '*/*.pem']", "files.hold = ['src/']", "limits.timeout = '2h'", "limits.memory = '1M'",
		"limits.pids = 10", "limits.tmp = '1G'", "limits.min_free_disk = '1G'", rules("ask exec make*"), rules("deny apply a"), rules("ask secret K"),
	} {
		want := stack{own: operator, flags: flags}.policy(t)
		for _, trusted := range []bool{false, true} {
			if p := (stack{own: operator, flags: flags, project: line, trusted: trusted}).policy(t); sameValues(p, want) || p.Notices() != nil {
				t.Errorf("%s (trusted: %v) is not in force: %q", line, trusted, p.Notices())
			}
		}
	}
}

func TestAProjectNeedsTrustToRaiseABackendsOwnLimits(t *testing.T) {
	const container, more = "run.backend = 'container'\n", "limits = {memory = '9G', cpus = 5}"
	const vm = "run.backend = 'vm'\n"
	for _, c := range []struct {
		stack
		memory Size
		cpus   CPUs
	}{
		{stack{own: container, project: more}, 0, 0},
		{stack{machine: container, project: more}, 0, 0},
		{stack{flags: "run.backend = 'kubernetes'", project: "limits = {memory = '5G', cpus = 1}"}, 0, 1},
		{stack{own: container, project: more, trusted: true}, 9 << 30, 5},
		{stack{own: container + "container.without_limit = ['cpus']", project: more}, 0, 5},
		{stack{own: container, machine: "limits.memory = '16G'", project: more}, 9 << 30, 0},
		{stack{project: more}, 9 << 30, 5},
		{stack{own: vm, project: "limits = {memory = '2G', cpus = 2}"}, 0, 0},
		{stack{own: vm, project: "limits = {memory = '128M', cpus = 1}"}, 128 << 20, 1},
		{stack{own: vm + "vm.acceleration = 'kvm'", project: "limits = {memory = '60000G', cpus = 5}"}, 0, 5},
		{stack{own: vm, project: more, trusted: true}, 9 << 30, 5},
	} {
		p := c.policy(t)
		if heldBack := c.memory == 0 || c.cpus == 0; p.Limits.Memory != c.memory || p.Limits.CPUs != c.cpus || heldBack != (p.Notices() != nil) {
			t.Errorf("%+v: got %+v, %q", c.stack, p.Limits, p.Notices())
		}
	}
}

func TestLimitsThatNeedNoTrustMakeNoVMLarger(t *testing.T) {
	for _, a := range []Acceleration{AutoAcceleration, KVM} {
		for _, kvm := range []bool{true, a == KVM} {
			memory, cpus := roomInVM(a).VMSize(kvm)
			if usualMemory, usualCPUs := (Limits{}).VMSize(kvm); memory > usualMemory || cpus > usualCPUs {
				t.Errorf("%s: %d bytes and %d processors, against %d and %d", a, memory, cpus, usualMemory, usualCPUs)
			}
		}
	}
}

func TestFlagsBeatWhatATrustedProjectWidens(t *testing.T) {
	s := stack{flags: "run = {box = 'mine', env = ['A=flag']}\nlimits.timeout = 1", project: "run = {box = 'its', env = ['A=file']}\nlimits.timeout = 9", trusted: true}
	p := s.policy(t)
	if a, _ := p.Passes("A", nil); p.Box != "mine" || a != "flag" || p.Limits.Timeout.String() != "1s" {
		t.Errorf("%+v", p.Config)
	}
}

func TestAProjectThatRepeatsTheOperatorIsNotReported(t *testing.T) {
	const both = "network.allow = ['@npm']\nrun = {box = 'b', backend = 'native'}"
	if notices := (stack{own: both, project: both}).policy(t).Notices(); notices != nil {
		t.Error(notices)
	}
}

func TestAnUntrustedProjectCannotHideThroughALink(t *testing.T) {
	root := resolved(t.TempDir())
	if err := cmp.Or(os.Symlink(t.TempDir(), root+"/out"), os.Mkdir(root+"/.git", 0o700), os.Symlink(".git", root+"/in"), os.Mkdir(root+"/dir", 0o700)); err != nil {
		t.Fatal(err)
	}
	p := stack{root: root, project: "files.hide = ['out', 'o*', 'out/x', 'in', '.g*', 'dir', 'd*']"}.policy(t)
	if !slices.Equal(p.Hide, []string{root + "/dir", root + "/d*"}) {
		t.Error(p.Hide)
	}
	if p = (stack{root: root, project: "files.hide = [" + strings.Repeat("'d*',", 1000) + "]"}).policy(t); len(p.Hide) != maxUntrustedHides || p.Notices() == nil {
		t.Errorf("%d patterns are in force", len(p.Hide))
	}
}

func TestAnUntrustedQuestionOpensNothing(t *testing.T) {
	p := stack{
		own:     "network.allow = ['*:80', '*.b.test', 'GET some.test']",
		project: rules("ask network a.b.test", "ask network new.test", "ask network some.test", "ask network 10.0.0.1"),
	}.policy(t)
	decides(t, p, "ask network a.b.test", "deny network new.test", "allow network some.test", "allow network 10.0.0.1:80")
	p = stack{own: "network.allow = ['*.b.test']", project: rules("ask network a.b.test")}.policy(t)
	if decides(t, p, "ask network a.b.test"); p.Notices() != nil {
		t.Errorf("a question about an allowed host only tightens: %q", p.Notices())
	}
}

func TestOperatorKeysAreRefusedInAProject(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		if _, err := (stack{project: "\ngc.keep = '1s'", trusted: trusted}).merge(); err == nil || !strings.Contains(err.Error(), "project:2: gc.keep") {
			t.Error(err)
		}
	}
}

func TestAKeyWithNoClassWidens(t *testing.T) {
	for _, value := range []any{[]string{"a"}, 1, "a", new(true)} {
		v := reflect.ValueOf(value)
		key := &Key{Name: "new.key", Type: v.Type()}
		if key.many() && new(baseline).tightenedBy(entry{key: key, value: v.Index(0)}) || !key.many() && key.noWider(v, reflect.Zero(key.Type)) {
			t.Errorf("a %T passes", value)
		}
	}
}

func TestNoLayerGetsALaxerVerdictThanItMay(t *testing.T) {
	file := func(r *rapid.T, name string) string {
		return rapid.SampledFrom([]string{"", "network.unlisted = 'ask'\n"}).Draw(r, name) + rules(rapid.SliceOfN(someRule(), 0, 8).Draw(r, name)...)
	}
	rapid.Check(t, func(r *rapid.T) {
		machine, own, project := file(r, "machine"), file(r, "own"), file(r, "project")
		base, untrusted := stack{own: own}.policy(t), stack{own: own, project: project}.policy(t)
		trusted, capped := stack{own: own, project: project, trusted: true}.policy(t), stack{machine: machine, own: own, project: project, trusted: true}.policy(t)
		alone := stack{own: machine}.policy(t)
		for _, q := range questions() {
			laxer := func(a, b *Policy) bool {
				return verdict(a, q).Decision.strictness() < verdict(b, q).Decision.strictness()
			}
			if laxer(untrusted, base) {
				r.Fatalf("%s: the untrusted project widens", q)
			}
			if laxer(capped, trusted) || verdict(alone, q).Source != BuiltIn && verdict(alone, q).Match != "" && laxer(capped, alone) {
				r.Fatalf("%s: the machine's file grants, or does not cap", q)
			}
			if host, ok := strings.CutPrefix(q, "network "); ok && verdict(capped, q).Decision == Deny && capped.Network.Check(target(host)).Allowed {
				r.Fatalf("%s: the gateway lets it through", q)
			}
		}
	})
}

func TestTheMachineCapsEveryLayer(t *testing.T) {
	const machine = `run = {workspace = 'review', without_landlock = false, env = ['CI'], box = 'fixed'}
network = {allow = ['*.corp.test'], host_port = [], unlisted = 'deny', ssh_agent = true}
files = {read = ['/srv/data'], hold = ['ops/']}
secrets.bind = ['K@api.corp.test,uses=5']
limits = {timeout = '1h', memory = '1G', tmp = '8G', min_free_disk = '1G'}`
	const wants = `run = {workspace = 'direct', without_landlock = true, env = ['CI=1', 'AWS_KEY'], box = 'mine'}
network = {allow = ['*'], host_port = [22], unlisted = 'ask', resolve = ['a.corp.test=192.0.2.1']}
files = {read = ['/srv/data/a', '/srv/database'], write = ['/srv/data'], hold = ['!ops/']}
secrets = {bind = ['K@api.corp.test:443,uses=2', 'K@api.corp.test', 'K@other.test,uses=2'], expose = ['K']}
limits = {timeout = '2h', memory = '1M', min_free_disk = '1M'}
harness.claude.read = ['.ssh']`
	want := stack{own: `run = {env = ['CI=1'], box = 'fixed'}
files = {read = ['/srv/data/a'], hold = ['!ops/', 'ops/']}
secrets.bind = ['K@api.corp.test:443,uses=2']
limits = {timeout = '1h', memory = '1M', min_free_disk = '1G'}`}.policy(t)
	for _, s := range []stack{{own: wants}, {flags: wants}, {project: wants, trusted: true}} {
		s.machine = machine
		p := s.policy(t)
		if !sameValues(p, want) || len(p.Notices()) != 1 {
			t.Errorf("%q\n%s", p.Notices(), p.Canonical())
		}
		decides(t, p, "allow network a.corp.test", "deny network other.test")
	}
	p := stack{machine: machine}.policy(t)
	if p.SSHAgent || len(p.Read)+len(p.Env)+len(p.Secrets) > 0 || p.Limits.Tmp.String() != "4G" || p.Limits.Timeout == 0 || p.Notices() != nil {
		t.Errorf("alone, the machine's file gives:\n%s", p.Canonical())
	}
	p, err := p.Over(HarnessLayer(&harness.Setup{Env: []string{"MODEL=a"}, Allow: []string{"a.corp.test", "api.test"}}))
	if err != nil || len(p.Env) != 1 {
		t.Fatal(p.Env, err)
	}
	decides(t, p, "allow network a.corp.test", "deny network api.test", "deny network b.corp.test")
}

func TestTheMachinesCeilingHoldsAtTheGateway(t *testing.T) {
	list := stack{machine: "network.allow = ['a.test', 'b.test:22', 'GET read.test']", own: "network.allow = ['*:*', '10.0.0.0/8']"}.policy(t).Rules()
	request := func(method string) bool {
		return list.CheckRequest(target("read.test"), httptest.NewRequest(method, "/", nil)).Allowed
	}
	if !list.Check(target("a.test")).Allowed || list.Check(target("a.test:22")).Allowed || list.Check(target("c.test")).Allowed {
		t.Error("hosts")
	}
	if !list.CheckName(target("b.test").Host).Allowed || list.CheckName(target("c.test").Host).Allowed {
		t.Error("names")
	}
	if !list.Narrowed(target("read.test")) || !request("GET") || request("POST") || !slices.Contains(list.NarrowedHosts(), "read.test") {
		t.Error("requests")
	}
	if list.CheckAddr(target("a.test"), netip.MustParseAddr("10.0.0.1"), nil).Allowed {
		t.Error("a private range")
	}
	if _, err := list.Widened("c.test", nil); err == nil {
		t.Error("a live run was allowed past the ceiling")
	}
	if wider, err := list.Widened("*.test", nil); err != nil || wider.Check(target("c.test")).Allowed {
		t.Error("the ceiling is lost in a live run", err)
	}
	decides(t, stack{machine: "network.allow = []", own: "network.allow = ['*']"}.policy(t), "deny network a.test")
}

func TestExplainGivesEachLinesSourceAndFate(t *testing.T) {
	p := stack{
		machine: "\nnetwork.host_port = []", own: "limits.timeout = 9\nrun.env = ['K=hush']\n\n[harness.x]\nenv = ['L=hush']\n[mcp.m]\nrun = ['m']\nenv = ['M=hush']",
		flags: "limits.timeout = 5\nnetwork.host_port = [22]", project: "[harness.y]\nread = ['.ssh']",
	}.policy(t)
	for _, want := range []Line{
		{Key: "run.workspace", Value: "review", Source: BuiltIn, State: InForce},
		{Key: "run.env", Value: "K=...", Source: "own:2", State: InForce},
		{Key: "limits.timeout", Value: "9s", Source: "own:1", State: Overridden},
		{Key: "limits.timeout", Value: "5s", Source: "--timeout", State: InForce},
		{Key: "network.host_port", Value: "22", Source: "--host-port", State: Capped},
		{Key: "network.host_port", Value: "[]", Source: "machine:2", State: Ceiling},
		{Key: "harness", Value: "x", Source: "own:4", State: InForce},
		{Key: "mcp", Value: `m {run = ["m"], env = ["M=..."]}`, Source: "own:6", State: InForce},
		{"harness", `y {read = [".ssh"]}`, "project:1", HeldBack, true, true},
	} {
		if !slices.Contains(p.Explain(), want) {
			t.Errorf("no line is %+v", want)
		}
	}
	if env := p.Config.MCP["m"].Env; env[0] != "M=hush" {
		t.Errorf("explaining changed a variable to %q", env)
	}
}
