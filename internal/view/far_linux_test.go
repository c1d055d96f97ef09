package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/policy"
	"cordon/internal/wire"
)

// farMachine has a toolchain in its user's home, and one outside.
func farMachine(t *testing.T) (top string, s Spec, d Description) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	for _, dir := range []string{"/home/bin", "/home/.rustup", "/tools/bin", "/state/box"} {
		if err != nil || os.MkdirAll(top+dir, 0o755) != nil || os.WriteFile(top+dir+"/rustup", nil, 0o755) != nil {
			t.Fatal(dir, err)
		}
	}
	s = Spec{
		Host:   Host{Home: top + "/home", State: top + "/state", Self: "/cordon", UID: 1000, Environ: []string{"PATH=" + top + "/home/bin:" + top + "/tools/bin:/usr/bin", "TOKEN=x"}},
		Policy: &policy.Policy{}, Home: top + "/state/box/home", Workspace: []wire.Mount{{Kind: wire.Bind, Source: top + "/state/box/tree"}},
	}
	return top, s, Description{Box: "default", Home: top + "/home", Layers: []string{top + "/state"}, Listen: []string{ProxyAddress, SocketAt(0)}}
}

func TestAClientsPathsShowNothingOfTheFarMachine(t *testing.T) {
	top, s, d := farMachine(t)
	v, image, err := ForClient(s, d)
	if err != nil {
		t.Fatal(err)
	}
	var sources []string
	for _, e := range v.Entries {
		if rest, ok := strings.CutPrefix(e.Source, top); ok {
			sources = append(sources, rest)
		}
	}
	if slices.Sort(sources); strings.Join(sources, " ") != "/state/box/home /state/box/tree /tools/bin" {
		t.Error(sources)
	}
	if Getenv(image.Env, "PATH") != BinDir+":"+top+"/tools/bin:/usr/bin" || Getenv(image.Env, "TOKEN") != "" {
		t.Error(image.Env)
	}
}

func TestADescriptionThatReachesOutIsRefused(t *testing.T) {
	for name, edit := range map[string]func(*Description){
		"home at the root":       func(d *Description) { d.Home = "/" },
		"home in the system":     func(d *Description) { d.Home = "/etc/cron.d" },
		"project in /proc":       func(d *Description) { d.Layers[0] = "/proc/1/root" },
		"project on a way up":    func(d *Description) { d.Layers[0] = "/work/../etc" },
		"project in cordon's":    func(d *Description) { d.Layers[0] = BinDir },
		"no project":             func(d *Description) { d.Layers = nil },
		"a file outside":         func(d *Description) { d.Files = []wire.File{{Path: "/etc/passwd"}} },
		"a file on a way up":     func(d *Description) { d.Files = []wire.File{{Path: wire.OwnDir + "/../x"}} },
		"a file for the program": func(d *Description) { d.Files = []wire.File{{Path: BinDir + "/cordon"}} },
		"a policy outside":       func(d *Description) { d.PolicyFile = "/etc/shadow" },
		"a socket outside":       func(d *Description) { d.Listen = []string{"/tmp/x"} },
		"an open listener":       func(d *Description) { d.Listen = []string{"0.0.0.0:80"} },
		"a name with a line":     func(d *Description) { d.Box = "a\nb" },
	} {
		_, s, d := farMachine(t)
		edit(&d)
		if _, _, err := ForClient(s, d); err == nil {
			t.Error(name)
		}
	}
}
