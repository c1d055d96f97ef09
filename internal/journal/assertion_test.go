package journal

import (
	"crypto/ed25519"
	"encoding/hex"
	"testing"
)

func TestASealDoesNotVouchForAWorkersSignature(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	a := Assertion{Key: hex.EncodeToString(public), Statement: `{"backend":"native"}`}
	a.Signature = hex.EncodeToString(ed25519.Sign(private, a.Signed()))
	f := newFixture(t)
	add := func() {
		l := f.open()
		f.must(l.Append("", a))
		f.must(l.Close())
	}
	add()
	if r := f.intact(); r.Assertions != 1 || r.WorkerKeys[0] != a.Key {
		t.Fatalf("%+v", r)
	}
	a.Statement = `{"backend":"vm"}`
	add()
	if p := f.verify().Problem; p == nil || p.Record != 3 {
		t.Errorf("%+v", p)
	}
}
