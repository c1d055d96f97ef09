//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestBadFlagsRunNothing(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for flags, want := range map[string]string{
		"--alow x":                 "unknown flag: --alow",
		"--allow http://x.test":    "--allow",
		"--allow x.test:99999":     "port",
		"--allow @nope":            "@npm",
		"--resolve x.test":         "HOST=IP",
		"--memory lots":            "not a size",
		"--memory 0":               "not a size",
		"--timeout -1s":            "not a length of time",
		"--cpus NaN":               "not a number of CPUs",
		"--pids 0":                 "not a number of processes",
		"--workspace rw":           "review, direct or readonly",
		"--box ../up":              "not a box's name",
		"--backend magic":          "not a backend",
		"--env =x":                 "NAME=VALUE",
		"--read /no/such":          "no such file",
		"--read /":                 "narrower",
		"--read /proc":             "its own /proc",
		"--write " + w.home:        "cordon's own state",
		"--write ..":               "holds the project",
		"--rm --workspace direct":  "write them through",
		"--hide .":                 "working directory",
		"--hide **/x":              "pattern",
		"--policy /no/such/config": "cannot read the configuration",
	} {
		w.box("echo ran", strings.Fields(flags)...).exits(125).prints("").says(want)
	}
	w.cordon("run").exits(125).says("no command")
	w.cordon("stauts").exits(2).says("cordon status")
	w.cordon("ls", "--nope").exits(2).says("--nope")
	w.cordon("status", "-b", "nope").exits(2).says("no box called nope")
}

func TestAProjectMustBeAProject(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		for dir, want := range map[string]string{"/": "whole machine", w.home: "home directory", w.root: "home directory", "/etc": "part of the system"} {
			w.dir = dir
			w.box("echo ran").exits(125).prints("").says(want)
		}
		w.dir = w.project
		w.host("XDG_STATE_HOME=$PWD/state cordon run echo ran").exits(125).prints("").says("cordon's state", "XDG_STATE_HOME")
		w.host("XDG_CONFIG_HOME=$PWD/config cordon run echo ran").exits(125).prints("").says("cordon's configuration")
		w.host("touch mine.toml; cordon run --policy mine.toml echo ran").exits(125).prints("").says("inside the project")
		w.host("rm mine.toml; ls -A").ok().prints("")

		w.dir = w.home + "/od d,:\\\xff[x]"
		w.write(w.dir+"/.env", "s3cret")
		w.box("cat .env; echo x > new", "--hide", ".e*").ok().prints("")
		w.cordon("apply").ok()
		w.host("cat new").ok().prints("x\n")
	})
}

func TestConfigurationSetsWhatFlagsDo(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	config := w.home + "/.config/cordon/config.toml"
	w.write(".env", "s3cret\n")
	w.write(config, "\ufeff[run]\r\nbox = 'mine'\r\nenv = ['A=file', 'B=file']\r\nquiet = true\r\n[files]\r\nhide = ['.env', 'absent']\r\n[limits]\r\ntimeout = '1s'\r\n")
	if r := w.box("cat .env; echo $CORDON_BOX $A $B; touch new", "--env", "B=flag", "--timeout", "1h").ok().prints("mine file flag\n"); r.stderr != "" {
		r.fail("want silence")
	}
	w.box("sleep 600", "--quiet=false").exits(124).says("pending in box mine")
	w.cordon("diff", "--name-status").ok().shows("new")

	w.write(config, "[network]\nalow = ['x.test']\n")
	w.box("echo ran").exits(125).prints("").says("config.toml:2", `"network.alow"`, `"network.allow"`)
	w.cordon("status").exits(2).says("config.toml:2")
	must(t, os.Chmod(config, 0))
	w.box("echo ran").exits(125).prints("").says("cannot read the configuration")
}

func TestADamagedBoxIsRefusedAndKept(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.box("echo work > file").ok()
		manifest := strings.TrimSpace(w.host("ls " + w.state + "/boxes/*/default/box.json").ok().stdout)
		good := w.read(manifest)
		for content, want := range map[string]string{"{": "damaged", strings.Replace(good, ":1,", ":2,", 1): "newer cordon"} {
			w.write(manifest, content)
			w.box("echo ran").exits(125).prints("").says(want)
			w.cordon("rm", "default").exits(1).says(want)
			w.cordon("gc", "--keep", "1ms").ok().shows("kept")
			w.cordon("ls").ok().shows("damaged")
		}
		w.write(manifest, good)
		w.box("cat file").ok().prints("work\n")
		w.write(manifest, "")
		w.cordon("rm", "--force", "default").ok()
		w.box("test ! -e file").ok()
	})
}

func TestRestrictedMachinesAreNamed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const maskProc = "mount --bind /dev/null /proc/uptime"
	w.rearranged(maskProc, "cordon run echo ran").exits(125).prints("").says("masked", "systempaths=unconfined")
	w.rearranged(maskProc, "cordon doctor").exits(1).shows("failed", "systempaths=unconfined")
	// This limit belongs to the namespace that the test makes.
	w.host(`unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; cordon run echo ran'`).exits(125).prints("").says("switched off", "sysctl")
	w.box("cordon run echo ran").exits(125).prints("").says("already a box")
}

func TestDoctorTriesEachLayer(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		var report struct {
			Checks []struct{ Name, State, Lost, Fix string }
		}
		w.cordon("doctor", "--json").ok().decode(&report)
		states := map[string]string{}
		for _, c := range report.Checks {
			if states[c.Name] = c.State; c.State == "reduced" && c.Lost == "" {
				t.Errorf("%s is reduced, and does not say what is lost", c.Name)
			}
		}
		for _, name := range []string{"namespaces", "seccomp", "files", "network", "workspace", "log", "project"} {
			if states[name] != "holds" {
				t.Errorf("%s: %q", name, states[name])
			}
		}
		if holds := w.box("true", "--memory", "1G").code == 0; holds != (states["memory"] == "holds") {
			t.Errorf("doctor says that memory %s, and a run disagrees", states["memory"])
		}
		w.host("ls " + w.state).ok().omits("doctor")
	})
}
