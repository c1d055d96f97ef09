package change

// AwaitSnapshot waits until the background walk has seen the whole project.
func (r *Run) AwaitSnapshot() { <-r.snapshot.walked }

// StopSnapshot makes the run one that ends before the walk has begun.
func (r *Run) StopSnapshot() {
	r.snapshot.stop()
	<-r.snapshot.walked
	r.snapshot.listings = nil
}

// Held returns why a path, relative to the project, is applied only when
// named, or "". extra holds more patterns, in gitignore syntax.
func Held(path string, extra []string) (reason string) { return newHolder(extra).reason(path, false) }
