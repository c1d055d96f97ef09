//go:build linux

package main

import (
	"errors"
	"os/exec"
)

// build races real work on the host against the same in a new, cold box. Each
// round starts with nothing built or installed.
func (l *lab) build() error {
	for _, c := range []struct {
		tool, name, fill, line, clean string
		target                        float64
	}{
		{
			"go", "`go build` of cordon, empty cache", `cp -r "$LAB/source/." .; echo /.out >> .gitignore`,
			`GOCACHE=$PWD/.out/cache CGO_ENABLED=0 go build -buildvcs=false -o .out/cordon ./cmd/cordon`, "rm -rf .out", 1.10,
		},
		{
			"node", "`npm ci`, offline", `cp -r "$LAB/app/." .; cp -r "$LAB/npm-cache" .npm; printf 'node_modules\n.npm\n' > .gitignore`,
			`npm ci --cache .npm --offline --ignore-scripts --no-audit --no-fund`, "rm -rf node_modules", 1.25,
		},
	} {
		s, err := l.site(c.tool, c.fill)
		if err != nil {
			return err
		}
		host := s.entrant(c.name+", on the host", 0, "sh", "-ec", c.line)
		boxed := s.entrant("the same in a box", c.target, "cordon", "run", "-b", "build", "--", "sh", "-ec", c.line)
		host.before = func() error { return s.sh(c.clean + "; cordon run -b build -- true; cordon rm --force build; sync") }
		boxed.before = host.before
		if err := race(0, max(l.rounds/33, 1), host, boxed); err != nil {
			return err
		}
	}
	return nil
}

// files races a walk of a large tree on the host against one in a warm box.
func (l *lab) files() error {
	s, err := l.site("files", fill(100_000))
	if err != nil {
		return err
	}
	if err := s.sh("cordon up"); err != nil {
		return err
	}
	for _, c := range []struct {
		name string
		argv []string
	}{
		// With its optional lock, git on the host would change the project each round.
		{"`git status`", []string{"git", "--no-optional-locks", "status", "--short"}},
		{"`grep -r`", []string{"grep", "-rc", "line 77", "src"}},
	} {
		err = errors.Join(err, race(3, max(l.rounds/8, 1), s.entrant(c.name+", 100,000 files, on the host", 0, c.argv...),
			entrant{name: "the same in a warm box", target: 1.15, command: func() *exec.Cmd {
				return s.command(true, append([]string{"cordon", "run", "--"}, c.argv...)...)
			}}))
	}
	return errors.Join(err, s.sh("cordon down"))
}
