package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/backend/hosttool"
	"cordon/internal/backend/tunnel"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// Boot implements backend.Imaged. After a failure the guest must still be closed.
func (c *container) Boot(b backend.Boot) (_ backend.Booted, err error) {
	if c.stage, err = newStage(b.State); err != nil {
		return backend.Booted{}, err
	}
	c.secrets = newSecrets(c.policy, c.stage.name)
	defer c.secrets.drop() //nolint:errcheck // after a failure, when the files are still empty
	l := launch{name: c.stage.name, label: label(b.State), hostname: b.Hostname, user: c.engine.likelyUser()}
	r, err := c.start(b, &l)
	// Each of these costs another start on the few machines that need it. To ask the
	// engine first would cost every start.
	if dir := c.secrets.dir; err != nil && dir != "" && strings.Contains(err.Error(), dir) { // the engine is in a VM
		if err = c.secrets.drop(); err == nil {
			r, err = c.start(b, &l)
		}
	}
	if err != nil && c.engine.kind == policy.Podman && hosttool.Mentions(err.Error(), "hybrid mode not supported") {
		if runc, _ := hosttool.Find("runc", c.policy); runc.Path != "" {
			l.runtime = "runc"
			r, err = c.start(b, &l)
		}
	}
	if err == nil && r.owner(l) != l.user && r.owner(l).UID != nobody {
		l.user = r.owner(l)
		r, err = c.start(b, &l)
	}
	if err == nil {
		err = c.check(l, r)
	}
	if err == nil {
		err = c.secrets.fill()
	}
	if err == nil {
		c.Guest, err = tunnel.Dial(c.client)
	}
	if err != nil {
		return backend.Booted{}, err
	}
	if c.local != nil {
		c.stage.forget()
	}
	return backend.Booted{Engine: string(c.engine.kind), Image: string(c.image.name), ID: string(c.image.id), Env: r.Env, Shell: r.Shell, Root: l.user.UID == 0}, nil
}

// nobody is what a user namespace shows for an owner that it does not map.
const nobody = 65534

// likelyUser guesses what the user is called in a container. A rootless engine maps
// them to root, whose every capability is dropped.
func (e engine) likelyUser() owner {
	_, err := os.Stat(filepath.Join("/", os.Getenv("XDG_RUNTIME_DIR"), "docker.sock"))
	if e.kind == policy.Podman || runtime.GOOS == "linux" && err == nil {
		return owner{}
	}
	return owner{os.Geteuid(), os.Getegid()}
}

// owner returns the user's ids in the container: those that the stage has there.
func (r *report) owner(l launch) owner {
	for i, m := range l.mounts {
		if m.target == wire.Canary {
			return r.Places[i].Owner
		}
	}
	return l.user
}

// start replaces any container with a new one, and returns its report.
func (c *container) start(b backend.Boot, l *launch) (_ *report, err error) {
	if err := c.stop(); err != nil {
		return nil, err
	}
	if l.mounts, err = c.lay(b, *l); err != nil {
		return nil, err
	}
	q, r := question{Version: wire.Version, Landlock: !c.policy.WithoutLandlock}, new(report)
	for _, m := range l.mounts {
		q.Targets = append(q.Targets, m.target)
	}
	if c.client, err = c.engine.start(c.arguments(*l)); err != nil {
		return nil, err
	}
	if err := c.client.exchange(q, r); err != nil {
		return nil, c.engine.explain(err.Error(), c.image.name)
	}
	if r.Version != wire.Version || len(r.Places) != len(l.mounts) {
		return nil, fault.New("%s speaks protocol %d, and this cordon %d", c.self, r.Version, wire.Version).Hint("take both from one release")
	}
	return r, nil
}

// lay adds to the view what a container needs, and readies its mounts.
func (c *container) lay(b backend.Boot, l launch) ([]mount, error) {
	plain := strings.NewReplacer(":", "_", "\n", "_").Replace
	file := func(target, format string, args ...any) wire.Mount {
		return wire.Mount{Kind: wire.Text, Target: target, Data: fmt.Appendf(nil, format, args...)}
	}
	own := []wire.Mount{
		{Kind: wire.Bind, Target: l.entrypoint(), Source: c.self},
		file(wire.Canary, ""),
		// The image's accounts have other homes, and nothing can become them.
		file("/etc/passwd", "%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", plain(b.User), l.user.UID, l.user.GID, plain(b.Home)),
		file("/etc/group", "%s:x:%d:\nnogroup:x:65534:\n", plain(b.User), l.user.GID),
	}
	if c.engine.kind == policy.Podman { // which would else put the host's subscriptions there
		own = append(own, wire.Mount{Kind: wire.Bind, Target: "/run/secrets", Source: c.stage.empty()})
	}
	laid := layout{stage: c.stage, secrets: c.secrets}
	for _, m := range b.Mounts {
		if m.Target == view.BinDir+"/cordon" {
			m.Source = c.self
		}
		if err := laid.add(m); err != nil {
			return nil, fmt.Errorf("mounting %q: %w", m.Target, err)
		}
	}
	for _, m := range own {
		if m.Target != "/run/secrets" || !laid.uses(m.Target) {
			if err := laid.add(m); err != nil {
				return nil, fmt.Errorf("mounting %q: %w", m.Target, err)
			}
		}
	}
	var err error
	for _, volume := range c.image.volumes {
		if failed := laid.forestall(volume); failed != nil {
			err = errors.Join(err, fmt.Errorf("covering %q: %w", volume, failed))
		}
	}
	return laid.mounts, err
}
