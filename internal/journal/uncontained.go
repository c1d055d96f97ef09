package journal

import "bytes"

// Uncontained wraps an event, for Append, of a run that has no walls. Its record
// gets the member "uncontained", which is read back as Record.Uncontained.
type Uncontained struct{ Event }

const uncontainedMember = `"uncontained":true`

// membersOf returns an event's own members as a JSON object.
func membersOf(e Event) ([]byte, error) {
	marked, ok := e.(Uncontained)
	if !ok {
		return marshal(mapStrings(e, quoteBytes))
	}
	members, err := membersOf(marked.Event)
	// In a string the quotes would be escaped, so no value can pass for the member.
	if err != nil || bytes.Contains(members, []byte(uncontainedMember)) {
		return members, err
	}
	if len(members) == len("{}") {
		return []byte("{" + uncontainedMember + "}"), nil
	}
	return append([]byte("{"+uncontainedMember+","), members[1:]...), nil
}

// addUncontained counts a sealed record if it begins something that had no walls.
func (r *Report) addUncontained(kind, line []byte) {
	if !bytes.Contains(line, []byte(uncontainedMember)) {
		return
	}
	if r.UncontainedRecords++; string(kind) == (Start{}).Type() {
		r.UncontainedRuns++
	}
}
