package carry

import (
	"io"
	"os"
	"testing"

	"cordon/internal/backend"
	"cordon/internal/wire"
)

// listener is a guest that notes what it is told.
type listener struct {
	backend.Guest
	heard  []wire.Message
	killed bool
}

func (l *listener) Conn() *wire.Conn               { return wire.NewCarried(l) }
func (l *listener) Kill()                          { l.killed = true }
func (l *listener) Prepare(*wire.Setup) []*os.File { return nil }

func (l *listener) Send(m wire.Message, _ []*os.File) error {
	l.heard = append(l.heard, m)
	return nil
}

func (*listener) Receive() (wire.Message, []*os.File, error) { return wire.Message{}, nil, io.EOF }

func TestAClientCannotSteerTheGuestsMounts(t *testing.T) {
	root := []wire.Mount{{Kind: wire.Bind, Source: "/", Target: "/host"}}
	for name, m := range map[string]wire.Message{
		"control":        {Spawn: &wire.Spawn{Path: "/bin/true"}},
		"a second Setup": {Setup: &wire.Setup{Mounts: root}},
		"Restore":        {Restore: &wire.Restore{Mounts: root}},
		"Refresh":        {Refresh: &wire.Refresh{}},
		"capabilities":   {Spawn: &wire.Spawn{Exports: true, Chroots: true}},
	} {
		inner := &listener{}
		g := newGuarded(&steward{guest: inner, setup: &wire.Setup{Hostname: "own"}}, inner)
		setup := &wire.Setup{Hostname: "theirs", Mounts: root, Export: "/"}
		g.Prepare(setup)
		must(t, g.Conn().Send(wire.Message{Setup: setup, Restore: &wire.Restore{Mounts: root}}))
		if got := inner.heard[0]; got.Setup.Hostname != "own" || got.Setup.Mounts != nil || got.Setup.Export != "" || got.Restore != nil {
			t.Fatalf("%+v", got)
		}
		if _, err := (&backend.Session{Guest: g}).Restore(root); err == nil {
			t.Fatal("restored")
		}
		if err, fine := g.Conn().Send(m), name == "control"; (err == nil) != fine || (len(inner.heard) == 2) != fine || inner.killed == fine {
			t.Errorf("%s: %v, %+v", name, err, inner)
		}
	}
}

func TestNoSetupGetsThroughBeforeTheViewIsDescribed(t *testing.T) {
	inner, setup := &listener{}, &wire.Setup{}
	g := newGuarded(&steward{guest: inner}, inner)
	if g.Prepare(setup); g.Conn().Send(wire.Message{Setup: setup}) == nil || inner.heard != nil {
		t.Fatal(inner.heard)
	}
}
