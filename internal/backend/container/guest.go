package container

import (
	"errors"
	"os"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// container is a backend.Guest once it has booted. Until then it can only be closed.
type container struct {
	*tunnel.Guest
	policy *policy.Policy
	engine engine
	image  image
	limits limits
	self   string // cordon for Linux

	stage    *stage
	secrets  *secrets
	client   *client
	local    *process // nil where the container runs on another kernel
	layers   backend.Layers
	byRlimit bool // the limit on processes is no cgroup's
}

func (c *container) Prepare(s *wire.Setup) []*os.File {
	if c.byRlimit {
		s.Processes = c.limits.Pids - ownTasks
	}
	return nil
}

// PID is that of the container's first process on the host, or 0.
func (c *container) PID() int { return c.local.id() }

func (c *container) Kill() {
	c.Guest.Kill() // for the output that is on its way, and the count of memory kills
	if !c.local.kill() {
		_ = c.engine.remove(c.stage.name) // Close tries again, and reports
	}
}

// Pause traces the processes from the host where it may. The steward cannot, and
// only vouches for a box in which nothing runs.
func (c *container) Pause() (resume func(), processes int, err error) {
	if resume, processes, err = c.Guest.Pause(); err != nil || processes == 0 {
		return resume, 0, err
	}
	resume()
	if resume, processes, err = c.local.pause(); err != nil {
		return nil, 0, errors.Join(backend.ErrRestless, err)
	}
	return resume, processes, nil
}

func (c *container) Close() (err error) {
	if c.Guest != nil {
		err = c.Guest.Close()
	}
	if c.stage == nil {
		return err
	}
	err = errors.Join(err, c.stop(), c.stage.remove())
	c.local.release()
	c.stage, c.local = nil, nil
	return err
}

// stop returns when the container has been removed.
func (c *container) stop() error {
	client := c.client
	if c.client = nil; client == nil || client.finish() {
		return nil
	}
	return c.engine.remove(c.stage.name)
}
