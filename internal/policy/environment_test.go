package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/fault"
)

func TestOnlyTasksNeedNoTrust(t *testing.T) {
	file, err := Load("testdata/config-environment.toml", false)
	if err != nil {
		t.Fatal(err)
	}
	merged := func(role Role, more ...Layer) *Policy {
		file.Role = role
		p, err := Merge("/project", "/home", append(more, file)...)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	c := merged(Untrusted).Config
	if task := c.Tasks["test:unit"]; len(c.Setup)+len(c.Prep)+len(c.Services)+len(c.Volumes) > 0 || task.Timeout != Duration(90*time.Second) || task.Dir != "web" {
		t.Errorf("untrusted, it gives %+v and %+v", c, task)
	}
	p := merged(Trusted)
	order, _ := p.ServiceOrder()
	if c := p.Config; c.Setup[0].Timeout != Duration(10*time.Minute) || c.Services["app"].Ready.Timeout != Duration(30*time.Second) ||
		!slices.Equal(order, []string{"db", "app"}) || !p.Preps()[0].OfProject || p.VolumePath("build") != "/home/.cache/build" {
		t.Errorf("trusted, it gives %+v", c)
	}
	machine, err := Parse("machine", []byte("setup = []\nprep = []"))
	machine.Role = Machine
	if p := merged(Trusted, machine); err != nil || len(p.Config.Setup)+len(p.Config.Prep)+len(p.Preps()) > 0 {
		t.Errorf("the machine's file lets through %+v, %v", p.Config, err)
	}
}

func TestMistakesInTheEnvironmentAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		`setup = ["npm ci"]`:                             "[[setup]]",
		`prep = ["./x.sh"]`:                              "[[prep]]",
		"[setup]\nrun = ['x']":                           "[[setup]]",
		"[[setup]]\nrun = ['x']\n[[setup]]":              "f:3: setup: it needs a command",
		"[[setup]]\nrun = 'npm ci'":                      "f:2: this key takes a list of strings",
		"[[setup]]\nrun = ['x']\ninput = ['a']":          `"setup.inputs"`,
		"[[setup]]\nrun = ['x']\ninputs = ['../a']":      "f:3: \"../a\" names no file",
		"[[prep]]\nrun = ['x']\ninputs = ['a**']":        "f:3: \"a**\" is not a pattern",
		"\n[tasks.a]":                                    "f:2: tasks.a: it needs a command",
		"[tasks.'a b']\nrun = ['x']":                     "a name has",
		"[tasks.a]\nrun = ['x']\ndir = '../b'":           "f:3: \"../b\" is not a directory of the project",
		"[tasks.a]\nrun = ['x']\ndir = ''":               "f:3: \"\" is not a directory of the project",
		"tasks.a = { run = ['x'], env = ['KEY'] }":       "f:1: \"KEY\" is not NAME=VALUE",
		"[tasks.a]\nrun = ['x']\nallow = ['b']":          "f:3: unknown key",
		"[tasks.a]\nrun = ['x']\nRUN = ['y']":            "given twice",
		"[services.a]\nrun = ['x']\nready.prot = 1":      `"services.a.ready.port"`,
		"[services.a]\nrun = ['x']\nready.port = 70000":  "f:3:",
		"[services.a]\nrun = ['x']\nready.http = '/'":    "ready.http is a path on ready.port",
		"[volumes.'../a']\npath = 'x'":                   "a name has",
		"[volumes.a]":                                    "it needs a path",
		strings.Repeat("[[setup]]\nrun=['x']\n", 65):     "at most 64",
		"[Tasks.a]\nrun = ['x']\nENV = ['KEY']":          "is not NAME=VALUE",
		"[tasks]\na.run = ['x']\na.env = ['KEY']":        "is not NAME=VALUE",
		"[tasks.\"\\u0061\"]\nrun=['x']\nenv = ['KEY']":  "is not NAME=VALUE",
		"tasks = { a = { run = ['x'], env = ['KEY'] } }": "is not NAME=VALUE",
	} {
		if _, err := Parse("f", []byte(content)); err == nil || !strings.Contains(err.Error()+fault.HintOf(err), want) {
			t.Errorf("%.60q: got %v, %s; want %s", content, err, fault.HintOf(err), want)
		}
	}
}
