package journal

import (
	"bytes"
	"encoding/json"
	"testing"

	"cordon/internal/signing"
)

// The sample has a record of each type with every member set, and the public
// halves of two keys as a state directory keeps them.
func TestEveryRecordOfVersion1(t *testing.T) {
	const types = 39
	f := fixture{TB: t, dir: "testdata/v1-every"}
	trust, err := signing.Config{Own: f.dir + "/seal_key"}.Trust()
	f.must(err)
	report, err := VerifyDir(f.dir, trust)
	if err != nil || report.Problem != nil || report.Records != types || len(trust.Signers) != 2 || len(report.Earlier) != 1 || report.Assertions != 1 {
		t.Fatalf("%+v by %d keys, %v", report, len(trust.Signers), err)
	}
	for r, err := range Read(f.dir) {
		f.must(err)
		again, err := encode(Head{}, r.Time, r.Run, r.Event)
		f.must(err)
		var stored, read map[string]json.RawMessage
		f.must(json.Unmarshal(r.Line, &stored))
		f.must(json.Unmarshal(again, &read))
		for name, want := range stored {
			if name != "seq" && name != "prev" && !bytes.Equal(read[name], want) {
				t.Errorf("%s: %s is stored as %s, and reads as %s", r.Event.Type(), name, want, read[name])
			}
		}
	}
}
