//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// user is the unprivileged id that is measured.
const user = 54321

// lab is the scratch directory, and what the flags ask for.
type lab struct {
	root   string
	rows   []string
	rounds int
	peers  bool
}

// install builds cordon, and fetches what the chosen rows need.
func (l *lab) install() error {
	script := `chmod 755 "$LAB"; umask 022; CGO_ENABLED=0 go build -o "$LAB/bin/" ./cmd/cordon`
	if l.peers && slices.Contains(l.rows, "start") {
		script += `
			cp -r bench/compare/peers "$LAB/"
			npm install --prefix "$LAB/peers" --ignore-scripts --no-audit --no-fund`
	}
	if slices.Contains(l.rows, "build") {
		script += `
			mkdir "$LAB/source"; git archive HEAD | tar -xC "$LAB/source"; (cd "$LAB/source"; go mod vendor)
			cp -r bench/compare/app "$LAB/"; cd "$LAB/app"
			npm install --cache "$LAB/npm-cache" --ignore-scripts --no-audit --no-fund --omit-lockfile-registry-resolved=false; rm -r node_modules`
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "LAB="+l.root), os.Stderr, os.Stderr
	return cmd.Run()
}

// site is a git project with a home and a state of its own.
type site struct {
	dir string
	env []string
}

// site makes one. Root runs fill in the project, before the first commit.
func (l *lab) site(name, fill string) (*site, error) {
	top := filepath.Join(l.root, "sites", name)
	path := []string{l.root + "/bin"}
	for _, tool := range []string{"go", "node"} {
		if found, err := exec.LookPath(tool); err == nil && slices.Contains(l.rows, "build") && name == tool {
			path = append(path, filepath.Dir(found))
		}
	}
	s := &site{top + "/project", []string{
		"HOME=" + top + "/home", "PATH=" + strings.Join(path, ":") + ":/usr/local/bin:/usr/bin:/bin", "LAB=" + l.root, "KEY=made-up-for-the-benchmark",
	}}
	if err := errors.Join(os.MkdirAll(s.dir, 0o755), os.MkdirAll(top+"/home", 0o755)); err != nil {
		return nil, err
	}
	cmd := s.command(false, "sh", "-ec", fmt.Sprintf("%s\nchown -R %d:%[2]d ..", fill, user))
	if err := run(cmd); err != nil {
		return nil, err
	}
	// The second status settles the index, which is racy in the second after a commit.
	err := s.sh(`git init -q; git add -A; git -c gc.auto=0 -c user.name=B -c user.email=b@example.test commit -qm first; sleep 1; git status -s`)
	unix.Sync()
	return s, err
}

// fill makes count small files, a hundred to a directory. They have a hundred
// contents between them, which keeps the commit quick.
func fill(count int) string {
	return fmt.Sprintf(`for d in $(seq %d); do mkdir -p src/$d; for f in $(seq 100); do echo line $f >src/$d/$f; done; done`, count/100)
}

func (s *site) command(asUser bool, argv ...string) *exec.Cmd {
	name := argv[0]
	if name == "cordon" {
		name = filepath.Join(s.dir, "../../../bin/cordon")
	}
	cmd := exec.Command(name, argv[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.env
	if asUser {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	}
	return cmd
}

func (s *site) sh(script string) error { return run(s.command(true, "sh", "-ec", script)) }

// entrant is a command of the user's in this site.
func (s *site) entrant(name string, target float64, argv ...string) entrant {
	return entrant{name: name, target: target, command: func() *exec.Cmd { return s.command(true, argv...) }}
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w: %.2000s", cmd.Args, err, out)
	}
	return nil
}
