package box

import (
	"path/filepath"
)

// Preside logs the start of a run that has no process in the box: a loop in the
// supervisor, which acts through the session's jobs. Of job it uses Argv, Dir,
// Purpose and Name. The caller records the exit.
func (s *Session) Preside(job Job) (Launch, error) {
	r := &run{liveBox: s.live}
	start := r.startRecord()
	start.Argv, start.Dir = r.access.redacted(job.Argv), filepath.Join(r.Root, string(job.Dir))
	start.Purpose, start.Name, start.Layers = job.Purpose, job.Name, r.sandbox.Layers
	launch := Launch{newID(), start}
	return launch, s.Record(launch.Run, start)
}
