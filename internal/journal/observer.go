package journal

// An Observer hears what one writer does to a log. It cannot fail it.
type Observer interface {
	// Appended follows each record that Append has written.
	Appended(run string, e Event)
	// Sealing comes before each seal, and Closed as the writer lets go.
	Sealing()
	Closed()
}

// Observe sets the log's observer, before the log is used.
func (l *Log) Observe(o Observer) { l.observer = o }
