//go:build unix

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/testenv"
)

// .ci/install builds a real release and installs it.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestAnArchiveDependsOnItsContentsAlone(t *testing.T) {
	date := time.Unix(1700000000, 0)
	program, page := file{"bin/cordon", []byte("program")}, file{"share/page", []byte("text")}
	first, err := archive("top", []file{program, page}, date.UTC())
	must(t, err)
	second, err := archive("top", []file{page, program}, date.In(time.FixedZone("east", 9*3600)))
	must(t, err)
	if first.name != "top.tar.gz" || !bytes.Equal(first.data, second.data) {
		t.Errorf("%s differs with the order of files or the time zone", first.name)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(first.data))
	must(t, err)
	if !unzipped.ModTime.IsZero() {
		t.Errorf("gzip recorded %v", unzipped.ModTime)
	}
	var got []string
	r := tar.NewReader(unzipped)
	for h, err := r.Next(); err != io.EOF; h, err = r.Next() {
		must(t, err)
		data, err := io.ReadAll(r)
		must(t, err)
		got = append(got, fmt.Sprintf("%s %o %d:%d %d %s", h.Name, h.Mode, h.Uid, h.Gid, h.ModTime.Unix(), data))
	}
	if want := []string{"top/bin/cordon 755 0:0 1700000000 program", "top/share/page 644 0:0 1700000000 text"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyWhatIsCommittedIsReleased(t *testing.T) {
	testenv.Program(t, "git")
	repository := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(repository))
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_, err := checkOut(repository, t.TempDir())
	refused(t, err, "git clone")

	_, err = output(repository, []string{"GIT_COMMITTER_DATE=1700000000 +0900"}, "sh", "-ec",
		"git init -q; echo 1 >kept; git add kept; git -c user.name=T -c user.email=t@example.test commit -qm one; echo 2 >stray")
	must(t, err)
	s, err := checkOut(repository, t.TempDir())
	must(t, err)
	if names, _ := filepath.Glob(s.dir + "/[a-z]*"); !slices.Equal(names, []string{s.dir + "/kept"}) || s.time.Unix() != 1700000000 {
		t.Errorf("the source has %q, of %v", names, s.time)
	}

	must(t, os.WriteFile(repository+"/kept", nil, 0o644))
	_, err = checkOut(repository, t.TempDir())
	refused(t, err, "M kept")
}

func TestABinaryMustNameItsCommit(t *testing.T) {
	check := func(settings ...string) error {
		info := &buildinfo.BuildInfo{Main: debug.Module{Version: "v1.0.0"}}
		for _, s := range settings {
			key, value, _ := strings.Cut(s, "=")
			info.Settings = append(info.Settings, debug.BuildSetting{Key: key, Value: value})
		}
		return checkStamp(info, "abc")
	}
	must(t, check("vcs.revision=abc", "vcs.modified=false"))
	refused(t, check(), "commit abc")
	refused(t, check("vcs.revision=def", "vcs.modified=false"), "commit abc")
	refused(t, check("vcs.revision=abc", "vcs.modified=true"), "unmodified")
	refused(t, check("vcs.revision=abc", "vcs.modified=false", "GOEXPERIMENT=arenas"), "GOEXPERIMENT")
}

func TestBadArgumentsAreRefusedBeforeAnythingIsBuilt(t *testing.T) {
	out := t.TempDir()
	refused(t, run(out, "linux/amd64,windows/amd64"), `no target "windows/amd64"`)
	refused(t, run(out, ""), allTargets)
	must(t, os.WriteFile(out+"/earlier", nil, 0o644))
	refused(t, run(out, allTargets), "not empty")
}

func TestAModuleWithoutALicenceStopsTheRelease(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/NOTICE", []byte("a notice"), 0o644))
	must(t, os.WriteFile(dir+"/main.go", []byte("some code"), 0o644))
	_, err := termsIn("m", dir)
	refused(t, err, "no licence")
	must(t, os.WriteFile(dir+"/License-MIT", []byte("the terms"), 0o644))
	text, err := termsIn("m", dir)
	must(t, err)
	if want := "\n==== m: License-MIT\n\nthe terms\n==== m: NOTICE\n\na notice"; string(text) != want {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestDpkgOrdersVersionsAsGoDoes(t *testing.T) {
	testenv.Program(t, "dpkg")
	versions := []string{
		"0.0.0-20260101000000-ffffffffffff", "0.0.0-20260102000000-000000000000", "0.1.0-rc.1",
		"0.1.0-rc.1.0.20260103000000-abcdefabcdef", "0.1.0", "0.1.1-0.20260104000000-abcdefabcdef", "0.1.1",
	}
	for i, later := range versions[1:] {
		if out, err := exec.Command("dpkg", "--compare-versions", debianVersion(versions[i]), "lt", debianVersion(later)).CombinedOutput(); err != nil {
			t.Errorf("%s is not before %s: %v %s", versions[i], later, err, out)
		}
	}
}

// The scripts run with their paths moved into a scratch directory, and with
// stand-ins for AppArmor's programs.
func TestTheProfileIsInPlaceOnlyWhereItCanBeRead(t *testing.T) {
	root := t.TempDir()
	link := root + "/etc/apparmor.d/usr.bin.cordon"
	must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	const (
		absent   = `apparmor_parser() { return 127; }; aa_enabled() { return 127; }`
		old      = `apparmor_parser() { return 1; }; aa_enabled() { :; }`
		current  = `apparmor_parser() { [ "$1" = --skip-kernel-load ] || echo "$1"; }; aa_enabled() { :; }`
		off      = current + `; aa_enabled() { return 1; }`
		refusing = `apparmor_parser() { [ "$1" = --skip-kernel-load ]; }; aa_enabled() { :; }`
	)
	moved := strings.NewReplacer("=/", "="+root+"/", " /var/", " "+root+"/var/", "aa-enabled", "aa_enabled")
	step := func(machine, script, action, says string, linked bool) {
		t.Helper()
		text, err := os.ReadFile("deb/" + script)
		must(t, err)
		out, err := exec.Command("sh", "-c", machine+"\n"+moved.Replace(string(text)), script, action).CombinedOutput()
		_, noLink := os.Readlink(link)
		if err != nil || !strings.Contains(string(out), says) || says == "" && len(out) > 0 || linked != (noLink == nil) {
			t.Errorf("%v, link: %v, output: %q", err, noLink, out)
		}
	}
	step(absent, "postinst", "configure", "", false)
	step(absent, "prerm", "remove", "", false)
	step(old, "postinst", "configure", "", false)
	step(current, "postinst", "triggered", "--replace", true)
	step(current, "prerm", "upgrade", "", true)
	step(old, "postinst", "triggered", "", false)
	step(off, "postinst", "configure", "", true)
	step(current, "prerm", "remove", "--remove", false)
	step(refusing, "postinst", "configure", "did not load", true)
	step(refusing, "prerm", "remove", "did not unload", false)

	must(t, os.WriteFile(link, []byte("the administrator's"), 0o644))
	step(current, "postinst", "configure", "", false)
	step(old, "postinst", "configure", "", false)
	step(current, "prerm", "remove", "", false)
	if kept, _ := os.ReadFile(link); string(kept) != "the administrator's" {
		t.Errorf("the administrator's profile is now %q", kept)
	}
}
