package vm

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/backend/native/clone"
	"cordon/internal/wire"
)

// virtiofsd holds each file open that the machine's kernel has cached, and the
// host's kernel forgets no name that is in use. So the machine must forget first.

// How often release looks whether virtiofsd is done. Beside a running command it
// may never be idle; a name that stays stale is found, and tried again.
const busyRounds, stillRounds = 8, 400

// Refresh implements backend.Sharer.
func (m *machine) Refresh(r wire.Refresh) (*os.File, error) {
	m.stilling.Lock()
	defer m.stilling.Unlock()
	if !m.paused { // else Pause has done it
		if err := m.release(r.Targets, busyRounds); err != nil {
			return nil, err
		}
	}
	top, err := m.jail.Refresh(wire.Refresh{Targets: inShare(r.Targets), Masks: inShare(r.Masks)})
	if err == nil && !m.paused && len(r.Masks) > 0 {
		if err = m.forget(r.Targets); err != nil {
			_ = top.Close()
			return nil, err
		}
	}
	return top, err
}

// Restore implements backend.Sharer.
func (m *machine) Restore(mounts []wire.Mount) (made []string, err error) {
	mounts = slices.Clone(mounts)
	for i := range mounts {
		if mounts[i].Target = shareDir + mounts[i].Target; mounts[i].Kind == wire.Bind {
			mounts[i].Source = shareDir + mounts[i].Source
		}
	}
	restored, err := m.jail.Restore(mounts)
	if err != nil || len(restored.Made) == 0 {
		return nil, err
	}
	return inView(restored.Made), m.Freshen()
}

// Freshen implements backend.Sharer.
func (m *machine) Freshen() error {
	m.stilling.Lock()
	defer m.stilling.Unlock()
	if m.paused { // Pause has done it
		return nil
	}
	return m.forget(m.changing)
}

func (m *machine) forget(shares []string) error { return m.control.give(order{Forget: shares}) }

// projects returns the shares that are not the system's.
func (m *machine) projects() []string {
	return slices.DeleteFunc(slices.Clone(m.shares), func(share string) bool { return slices.Contains(systemDirs(), share) })
}

// release is forget, and waits for virtiofsd to close the files. That gets no
// answer, so the sign is a server that sleeps through a whole exchange with init.
func (m *machine) release(shares []string, rounds int) error {
	if err := m.forget(shares); err != nil {
		return err
	}
	before, _ := m.serverActivity()
	for range rounds {
		if err := m.forget(nil); err != nil {
			return err
		}
		now, asleep := m.serverActivity()
		if asleep && now == before {
			break
		}
		before = now
	}
	return nil
}

// serverActivity returns a text that changes whenever a thread of virtiofsd has run.
func (m *machine) serverActivity() (switches string, asleep bool) {
	asleep = true
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(m.jail.pid) + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(children)) {
			if !strings.HasPrefix(clone.ReadProc(pid+"/cmdline"), m.server.path+"\x00") {
				continue
			}
			threads, _ := filepath.Glob("/proc/" + pid + "/task/*/status")
			for _, thread := range threads {
				status, _ := os.ReadFile(thread)
				_, counts, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
				switches, asleep = switches+counts, asleep && strings.Contains(string(status), "\nState:\tS")
			}
		}
	}
	return switches, asleep
}
