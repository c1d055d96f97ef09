package box

import "path/filepath"

// lastRuns is the directory, in the state, of each project's last command line.
const lastRuns = "last"

// LastRunFile is where package lastrun keeps the project's.
func (p *Project) LastRunFile() string {
	return filepath.Join(p.Host.State, lastRuns, filepath.Base(p.boxesDir()))
}
