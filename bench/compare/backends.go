//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// backends races each backend's cold and warm start. Each has a race of its own,
// since an engine or a machine keeps the processors busy after it has exited.
func (l *lab) backends() error {
	s, err := l.site("backends", fill(100))
	if err != nil {
		return err
	}
	native := s.entrant("`native`, cold", 0, "cordon", "run", "--", "/usr/bin/true")
	if err := s.raceBackend("native", 5, l.rounds, s.bubblewrap(), 0); err != nil {
		return err
	}
	if err := s.raceBackend("landlock", 5, l.rounds, native, 0); err != nil {
		return err
	}
	image, err := s.importImage(l.root + "/r")
	if err != nil {
		return err
	}
	// With a network it would be slower, and a box has none.
	podman := s.entrant("`podman run --rm`, rootless", 0, "podman", "run", "--rm", "--network", "none", image, "/usr/bin/true")
	// Nothing is delegated to the user who is measured, so neither has these limits.
	err = s.raceBackend("container", 2, max(l.rounds/4, 1), podman, 1.3,
		"--engine", "podman", "--image", image, "--without-limit", "memory", "--without-limit", "cpus")
	if err != nil {
		return err
	}
	return s.raceBackend("vm", 1, max(l.rounds/10, 1), native, 0)
}

// raceBackend races `true` in a cold and in a warm box against a reference. The
// target is that of the cold one.
func (s *site) raceBackend(name string, warmUp, rounds int, reference entrant, target float64, flags ...string) error {
	cordon := func(verb, box string, more ...string) []string {
		return slices.Concat([]string{"cordon", verb, "--backend", name, "--box", name + box}, flags, more)
	}
	if err := run(s.command(true, cordon("up", "-warm")...)); err != nil {
		return err
	}
	err := race(warmUp, rounds, reference,
		s.entrant("`"+name+"`, cold", target, cordon("run", "", "--", "/usr/bin/true")...),
		s.entrant("`"+name+"`, warm", 0, cordon("run", "-warm", "--", "/usr/bin/true")...),
	)
	return errors.Join(err, s.sh("cordon down --box "+name+"-warm"))
}

// importImage gives the site's user a Podman of their own, with an image that holds
// `true`, and returns the image's id. runtimeDir must be short: with a run root of
// over 50 characters Podman's clean-up fails, and each run waits 20 s for it.
func (s *site) importImage(runtimeDir string) (string, error) {
	const script = `mkdir -p ~/.config/containers; cd ~/.config/containers
		printf '%s\n' '[containers]' 'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]' \
			'[engine]' 'runtime = "runc"' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' 'lock_type = "file"' >containers.conf
		tar -chf ~/image.tar /usr/bin/true $(ldd /usr/bin/true | grep -o '/[^ ]*')
		podman import -q ~/image.tar localhost/true >~/image`
	home := strings.TrimSuffix(s.dir, "project") + "home"
	s.env = append(s.env, "XDG_RUNTIME_DIR="+runtimeDir)
	if err := errors.Join(os.Mkdir(runtimeDir, 0o700), os.Chown(runtimeDir, user, user)); err != nil {
		return "", err
	}
	if err := s.sh(script); err != nil {
		return "", fmt.Errorf("importing an image: %w", err)
	}
	id, err := os.ReadFile(home + "/image")
	return strings.TrimSpace(string(id)), err
}
