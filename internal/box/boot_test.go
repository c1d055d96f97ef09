package box

import (
	"testing"

	"cordon/internal/backend"
)

type machineStub struct {
	backend.Guest
	backend.Sharer
	killed bool
}

func (m *machineStub) Kill() { m.killed = true }

func TestAMachineIsStoppedAsItsBoxIsSettled(t *testing.T) {
	m := new(machineStub)
	l := &liveBox{sandbox: &sandbox{Session: &backend.Session{Guest: m}}}
	if err := l.settle(new(Result), false); err != nil || !m.killed {
		t.Errorf("killed: %v, %v", m.killed, err)
	}
}
