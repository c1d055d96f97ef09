// Package container builds a box with the user's own Podman or Docker.
//
// The engine makes the namespaces, the mounts and the limits, and starts cordon as
// the first process. That is both the guest and the steward of package tunnel, which
// speaks on the engine's standard streams. Before the tunnel opens, it reports what
// it finds itself in, and the supervisor checks that against what it asked for.
package container

import (
	"runtime"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/backend/linuxguest"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// Backend implements backend.Backend.
type Backend struct{}

// Features implements backend.Backend.
func (Backend) Features() backend.Features {
	return backend.Everything &^ (backend.Overlays | backend.WriteThrough | backend.HostSystem)
}

// Start checks what it can, and leaves the container to Boot.
func (Backend) Start(p *policy.Policy) (backend.Guest, error) {
	c := &container{policy: p, limits: limitsOf(p)}
	var err error
	if c.engine, err = findEngine(p); err != nil {
		return nil, err
	}
	if c.self, err = linuxguest.Find(); err != nil {
		return nil, err
	}
	if c.image, err = c.engine.choose(p); err != nil {
		return nil, err
	}
	return c, nil
}

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing {
	s := backend.Standing{Lost: []string{
		"the project is copied, and --workspace direct is refused",
		"the engine and its runtime are trusted to build the box",
		"a rootful engine gives the box no user namespace",
		"programs started by a process that is not dumpable cannot be read",
	}}
	e, err := findEngine(p)
	if err == nil {
		_, err = linuxguest.Find()
	}
	// Even asked for its version, a rootless Podman makes its storage and leaves a process.
	if keys := p.Config; err == nil && keys.Run.Backend != policy.Container && keys.Run.Image == "" && keys.Container.Engine == "" {
		err = fault.New("%s is installed, but has not been asked: no image or engine has been chosen", e.kind).
			Hint("set run.image or container.engine, or try it with --backend container")
	}
	if err == nil {
		s.Detail, err = e.describe(limitsOf(p))
	}
	if image := p.Config.Run.Image; err == nil && image != "" {
		if _, err = e.choose(p); err == nil {
			_, err = e.inspect(image)
		}
	}
	s.Unavailable = err
	return s
}

// describe asks the engine for its version, and whether it would drop the limits.
func (e engine) describe(l limits) (string, error) {
	format := "{{.Version.Version}} {{.Host.CgroupsVersion}} rootless={{.Host.Security.Rootless}}"
	if e.kind == policy.Docker {
		format = "{{.ServerVersion}} v{{.CgroupVersion}} {{range .SecurityOptions}}{{if eq . \"name=rootless\"}}rootless=true{{end}}{{end}}"
	}
	out, err := e.ask("info", "--format", format)
	if err != nil {
		return "", e.explain(err.Error(), "")
	}
	words := strings.Fields(out)
	if len(words) < 2 { // as Docker's client does without a daemon
		return "", e.explain("it does not say what it is; is the "+string(e.kind)+" daemon running?", "")
	}
	detail := text.Escape(string(e.kind) + " " + words[0] + ", cgroup " + words[1])
	if !strings.Contains(out, "rootless=true") {
		return detail, nil
	}
	if ignored := l.missing(limits{Pids: l.Pids}); words[1] == "v1" && ignored != nil {
		err = e.ignores(ignored)
	}
	return detail + ", rootless", err
}

func errWindows() error {
	if runtime.GOOS != "windows" {
		return nil
	}
	return fault.New("the container backend does not run on Windows itself").Hint("run cordon inside WSL2")
}
