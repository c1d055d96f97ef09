package change

// AwaitSnapshot waits until the background walk has seen the whole project.
func (r *Run) AwaitSnapshot() { <-r.snapshot.walked }

// StopSnapshot makes the run one that ends before the walk has begun.
func (r *Run) StopSnapshot() {
	r.snapshot.stop()
	<-r.snapshot.walked
	r.snapshot.listings = nil
}
