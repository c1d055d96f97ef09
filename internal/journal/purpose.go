package journal

import "bytes"

// The purposes of a run that the configuration started, and no person.
const (
	ForSetup   = "setup"
	ForService = "service"
	ForCheck   = "ready"
	ForPrep    = "prep"
)

// inBackground reports whether a run goes on beside those that a person waits for.
func (s Start) inBackground() bool {
	return s.Purpose == ForService || s.Purpose == ForCheck || s.Purpose == ForProof || s.OfAgent()
}

// startsInBackground is inBackground for the line of a start record.
func startsInBackground(line []byte) bool {
	if !bytes.Contains(line, []byte(`"purpose":`)) {
		return false
	}
	r, _ := Decode(line)
	start, _ := r.Event.(Start)
	return start.inBackground()
}
