package journal

// known has each type of record that this release can read.
var known = [...]struct {
	event  Event
	decode func(line []byte) (Event, error)
}{
	{Header{}, decodeAs[Header]},
	{Start{}, decodeAs[Start]},
	{Network{}, decodeAs[Network]},
	{Exit{}, decodeAs[Exit]},
	{Apply{}, decodeAs[Apply]},
	{Discard{}, decodeAs[Discard]},
	{Adopt{}, decodeAs[Adopt]},
	{Fetch{}, decodeAs[Fetch]},
	{Undo{}, decodeAs[Undo]},
	{Recover{}, decodeAs[Recover]},
	{Work{}, decodeAs[Work]},
	{Assertion{}, decodeAs[Assertion]},
	{Rekey{}, decodeAs[Rekey]},
	{Allow{}, decodeAs[Allow]},
	{Secret{}, decodeAs[Secret]},
	{Revoke{}, decodeAs[Revoke]},
	{Export{}, decodeAs[Export]},
	{Up{}, decodeAs[Up]},
	{Down{}, decodeAs[Down]},
	{Signature{}, decodeAs[Signature]},
	{Question{}, decodeAs[Question]},
	{Answer{}, decodeAs[Answer]},
	{Exec{}, decodeAs[Exec]},
	{Hook{}, decodeAs[Hook]},
	{Tool{}, decodeAs[Tool]},
	{Held{}, decodeAs[Held]},
	{Check{}, decodeAs[Check]},
	{Envelope{}, decodeAs[Envelope]},
	{Receipt{}, decodeAs[Receipt]},
	{Drop{}, decodeAs[Drop]},
	{Agent{}, decodeAs[Agent]},
	{Prompt{}, decodeAs[Prompt]},
	{Reply{}, decodeAs[Reply]},
	{Retry{}, decodeAs[Retry]},
	{Call{}, decodeAs[Call]},
	{Result{}, decodeAs[Result]},
	{Plan{}, decodeAs[Plan]},
	{Compact{}, decodeAs[Compact]},
	{Stop{}, decodeAs[Stop]},
}

// Types names the known types of record.
func Types() (names []string) {
	for _, k := range &known {
		names = append(names, k.event.Type())
	}
	return names
}

// decoderFor returns the decoder of a record type, or nil for an unknown one.
func decoderFor(name string) func(line []byte) (Event, error) {
	for _, k := range &known {
		if k.event.Type() == name {
			return k.decode
		}
	}
	return nil
}
