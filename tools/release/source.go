package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// source is a fresh clone of one commit. No ignored file, line-ending setting
// or linked work tree, where Go records no commit, can then reach a release.
type source struct {
	dir     string
	scratch string
	commit  string
	time    time.Time
	built   map[target]*program
}

// program is cordon for one target.
type program struct {
	path string
	data []byte
	info *buildinfo.BuildInfo
}

func checkOut(repository, scratch string) (*source, error) {
	top, err := output(repository, nil, "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("a release is made in a git clone of cordon: %w", err)
	}
	if changed, err := output(top, nil, "git", "status", "--short", "--untracked-files=no"); err != nil {
		return nil, err
	} else if changed != "" {
		return nil, fmt.Errorf("a release is of one commit, so commit or stash these changes:\n%s", changed)
	}
	head, err := output(top, nil, "git", "log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return nil, err
	}
	commit, epoch, _ := strings.Cut(head, " ")
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return nil, err
	}
	s := &source{filepath.Join(scratch, "source"), scratch, commit, time.Unix(seconds, 0).UTC(), map[target]*program{}}
	if _, err := output(scratch, s.env(), "git", "clone", "--quiet", "--no-checkout", top, s.dir); err != nil {
		return nil, err
	}
	_, err = s.run("git", "checkout", "--quiet", "--detach", commit)
	return s, err
}

// env overrides each setting of the machine that would change the bytes, but
// for GOEXPERIMENT, which has no value that means the default.
func (s *source) env() []string {
	return []string{
		"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOOS=", "GOARCH=",
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		fmt.Sprint("SOURCE_DATE_EPOCH=", s.time.Unix()), "TZ=UTC",
	}
}

func (s *source) run(argv ...string) (string, error) { return output(s.dir, s.env(), argv...) }

func (s *source) build(t target) (*program, error) {
	if p := s.built[t]; p != nil {
		return p, nil
	}
	fmt.Fprintf(os.Stderr, "building cordon for %s/%s\n", t.os, t.arch)
	p := &program{path: filepath.Join(s.scratch, "cordon-"+t.os+"-"+t.arch)}
	_, err := output(s.dir, append(s.env(), "GOOS="+t.os, "GOARCH="+t.arch), "go", "build", "-buildvcs=true", "-ldflags=-s", "-o", p.path, "./cmd/cordon")
	if err != nil {
		return nil, err
	}
	if p.data, err = os.ReadFile(p.path); err != nil {
		return nil, err
	}
	if p.info, err = buildinfo.Read(bytes.NewReader(p.data)); err != nil {
		return nil, err
	}
	s.built[t] = p
	return p, checkStamp(p.info, s.commit)
}

func checkStamp(info *buildinfo.BuildInfo, commit string) error {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	switch {
	case settings["GOEXPERIMENT"] != "":
		return fmt.Errorf("GOEXPERIMENT is %s, so others could not build the same bytes; unset it", settings["GOEXPERIMENT"])
	case settings["vcs.revision"] != commit || settings["vcs.modified"] != "false" || !strings.HasPrefix(info.Main.Version, "v"):
		return fmt.Errorf("the binary does not name an unmodified commit %s; Go recorded:\n%s", commit, info)
	}
	return nil
}

// output runs a program with some more variables, and returns what it printed
// without the last line end.
func output(dir string, env []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	var complaint strings.Builder
	cmd.Dir, cmd.Stderr = dir, &complaint
	cmd.Env = slices.Concat(cmd.Environ(), env)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
