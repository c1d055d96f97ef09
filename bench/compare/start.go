//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"cordon/internal/journal"
	"cordon/internal/signing"
)

func (s *site) bubblewrap() entrant {
	return s.entrant("bubblewrap", 0, "bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc",
		"--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--bind", s.dir, s.dir, "/usr/bin/true")
}

// hook is a call as Claude Code makes it before a command.
func (s *site) hook(name string, target float64, flags ...string) entrant {
	request := fmt.Sprintf(`{"hook_event_name": "PreToolUse", "cwd": %q, "tool_name": "Bash", "tool_input": {"command": "go test ./... | tail"}}`, s.dir)
	return entrant{name: name, target: target, command: func() *exec.Cmd {
		cmd := s.command(true, append([]string{"cordon", "hook", "claude"}, flags...)...)
		cmd.Stdin = strings.NewReader(request)
		return cmd
	}}
}

// start races `true` in each sandbox.
func (l *lab) start() error {
	s, err := l.site("start", fill(100))
	if err != nil {
		return err
	}
	if err := s.sh("cordon up -b warm"); err != nil {
		return err
	}
	err = race(5, l.rounds, s.bubblewrap(),
		s.entrant("`cordon run -- true`, cold", 2, "cordon", "run", "--", "true"),
		s.entrant("the same with `--allow` and `--secret`", 2.3, "cordon", "run", "--allow", "api.test", "--secret", "KEY@api.test", "--", "true"),
		s.entrant("the same on a warm box", 1, "cordon", "run", "-b", "warm", "--", "true"),
		s.hook("`cordon hook claude`", 1), s.hook("the same with `--mode audit`, which seals a record", 0, "--mode", "audit"),
	)
	if err = errors.Join(err, s.sh("cordon down -b warm")); err != nil || !l.peers {
		return err
	}
	return l.racePeers(s)
}

// racePeers is a race of its own, since these keep the machine busy for long
// after they have exited.
func (l *lab) racePeers(s *site) error {
	node, err := exec.LookPath("node")
	if err != nil {
		return err
	}
	podman := []string{
		"podman", "--root", l.root + "/podman/root", "--runroot", l.root + "/podman/run", "--tmpdir", l.root + "/podman/tmp",
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none",
	}
	image := s.command(false, append([]string{"sh", "-ec",
		`tar -chf "$LAB/image.tar" /usr/bin/true $(ldd /usr/bin/true | grep -o '/[^ ]*'); "$@" import "$LAB/image.tar" localhost/true`, "sh"}, podman...)...)
	if err := run(image); err != nil {
		return err
	}
	bin := l.root + "/peers/node_modules/.bin/"
	return race(2, max(l.rounds/4, 1), s.bubblewrap(),
		s.entrant("`cordon run -- true`, cold", 0, "cordon", "run", "--", "true"),
		s.entrant("`codex sandbox`", 0, node, bin+"codex", "sandbox", "--", "true"),
		s.entrant("`srt`", 0, node, bin+"srt", "true"),
		entrant{name: "`podman run`, as root", command: func() *exec.Cmd {
			// A relative parent puts its cgroups beneath our own.
			return s.command(false, append(podman, "run", "--rm", "--network", "none", "--cgroups", "no-conmon", "--cgroup-parent", ".", "--ulimit", "nofile=1024:1024",
				"--ulimit", "nproc=1024:1024", "-v", s.dir+":"+s.dir, "localhost/true", "/usr/bin/true")...)
		}},
	)
}

// scale races a cold run in an empty project against one in a full one.
func (l *lab) scale() error {
	var entrants []entrant
	for i, c := range []struct {
		name    string
		files   int
		prepare func(*site) error
	}{
		{"cold, 100 files", 100, nil},
		{"cold, 300,000 files", 300_000, nil},
		{"cold, a log of 100,000 records", 100, (*site).fillLog},
		{"cold, 500 boxes", 100, func(s *site) error { return s.sh("for i in $(seq 500); do cordon run -b box$i -- true; done") }},
	} {
		s, err := l.site(fmt.Sprint("scale", i), fill(c.files))
		if err == nil && c.prepare != nil {
			err = c.prepare(s)
		}
		if err != nil {
			return err
		}
		entrants = append(entrants, s.entrant(c.name, float64(min(i, 1))*1.1, "cordon", "run", "--", "true"))
	}
	return race(5, l.rounds, entrants...)
}

func (s *site) fillLog() error {
	if err := s.sh("cordon run -- true"); err != nil {
		return err
	}
	state := filepath.Join(s.dir, "../home/.local/state/cordon")
	boxes, _ := filepath.Glob(state + "/boxes/*/default")
	if len(boxes) != 1 {
		return errors.New("the box is not in " + state)
	}
	log, err := journal.Open(boxes[0], signing.Config{Own: state + "/seal_key"})
	if err != nil {
		return err
	}
	for i := 0; i < 100_000 && err == nil; i++ {
		err = log.Append("filler", journal.Network{Host: "example.test", Port: 443})
	}
	return errors.Join(err, log.Close())
}
