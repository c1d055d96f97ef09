package container

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend/hosttool"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// engine is the command-line client of Podman or Docker.
type engine struct {
	kind policy.Engine
	hosttool.Tool
}

// patience bounds each call of an engine, but for the one that is the container.
const patience = 2 * time.Minute

func findEngine(p *policy.Policy) (engine, error) {
	if err := errWindows(); err != nil {
		return engine{}, err
	}
	kinds := []policy.Engine{policy.Podman, policy.Docker}
	if chosen := p.Config.Container.Engine; chosen != "" {
		kinds = []policy.Engine{chosen}
	}
	for _, kind := range kinds {
		if e, err := lookUp(kind, p); e.Path != "" || err != nil {
			return e, err
		}
	}
	return engine{}, fault.New("the container backend needs %s, which is not on PATH", strings.Join(policy.Spell(kinds), " or ")).Hint("install it:\n  %s", installer(kinds[0]))
}

// lookUp returns an engine with no Path if there is none of that kind.
func lookUp(kind policy.Engine, p *policy.Policy) (engine, error) {
	tool, err := hosttool.Find(string(kind), p)
	if tool.Path == "" {
		return engine{}, err
	}
	return engine{kind, tool}, nil
}

func installer(kind policy.Engine) string {
	switch docker := kind == policy.Docker; {
	case runtime.GOOS == "darwin" && docker:
		return "brew install --cask docker"
	case runtime.GOOS == "darwin":
		return "brew install podman && podman machine init --now"
	case docker:
		return "sudo apt install docker.io    # or: sudo dnf install moby-engine"
	}
	return "sudo apt install podman    # or: sudo dnf install podman"
}

// ask returns what a call prints. Its error is what the engine said.
func (e engine) ask(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var out bytes.Buffer
	var complaint tail
	cmd := e.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &out, &complaint
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", errors.New(complaint.or(err))
	}
	return out.String(), nil
}

// remove ends a container and takes it away, if it is there.
func (e engine) remove(name string) error {
	args := []string{"rm", "--force", "--volumes", name}
	if e.kind == policy.Podman {
		args = []string{"rm", "--force", "--volumes", "--ignore", "--time=0", name}
	}
	_, err := e.ask(args...)
	if err == nil || hosttool.Mentions(err.Error(), "no such container", "already in progress") {
		return nil
	}
	return fault.New("%s could not remove the container %s: %s", e.kind, name, text.Escape(err.Error())).Hint("`cordon gc` tries again")
}

// explain turns what an engine said into a cause and a fix.
func (e engine) explain(said string, image policy.Image) error {
	switch absent := hosttool.Mentions(said, "image not known", "no such image", "failed to find image"); {
	case absent && image.IsID():
		return fault.New("%s has no image with the id %s", e.kind, image).Hint("build or load it; this lists those that it has:\n  %s images --no-trunc", e.kind)
	case absent:
		return fault.New("%s does not have the image %s, and cordon pulls none", e.kind, image).Hint("fetch it:\n  %s pull %s", e.kind, image)
	}
	hint := "`" + string(e.kind) + " info` shows whether it works at all"
	switch {
	case hosttool.Mentions(said, "cannot connect to podman"):
		hint = "start it:\n  podman machine start"
	case hosttool.Mentions(said, "cannot connect to the docker daemon", "failed to connect to the docker API", "is the docker daemon running"):
		hint = "start Docker Desktop, or:\n  sudo systemctl start docker"
	case hosttool.Mentions(said, "permission denied while trying to connect"):
		hint = "use rootless Podman, which needs no daemon:\n  " + installer(policy.Podman)
	case hosttool.Mentions(said, "controller", "cgroup.subtree_control", "cpu.max", "NanoCPUs"):
		hint = limitsHint("cpus")
	}
	return fault.New("%s failed: %s", e.kind, text.Escape(said)).Hint("%s", hint)
}

// tail keeps the end of what an engine, or its container, writes to stderr.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4096
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-kept, 0):]
	return len(p), nil
}

// or returns the text on one line, without Podman's log, or else that of err.
func (t *tail) or(err error) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var words []string
	for line := range strings.Lines(string(t.data)) {
		if !strings.HasPrefix(line, "time=") {
			words = append(words, strings.Fields(line)...)
		}
	}
	if words == nil {
		return err.Error()
	}
	return strings.Join(words, " ")
}
