package guest

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs a filter in an independent interpreter, which loads big-endian.
func verdict(t *testing.T, p program, arch, call uint32, args ...uint32) uint32 {
	raw := make([]bpf.RawInstruction, len(p))
	for i, in := range p {
		raw[i] = bpf.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	instructions, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, call)
	binary.BigEndian.PutUint32(data[4:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*i:], arg)
	}
	out, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(out)
}

func TestEverySystemCallGetsItsVerdict(t *testing.T) {
	p := filter(renameCalls())
	for call := range uint32(lastKnownCall + 50) {
		want := uint32(allow)
		switch {
		case call > lastKnownCall || slices.Contains(absentCalls(), call):
			want = absent
		case slices.Contains(refusedCalls(), call):
			want = refuse
		case slices.Contains(renameCalls(), call):
			want = notify
		}
		if got := verdict(t, p, auditArch, call, unix.AF_UNIX); got != want {
			t.Errorf("call %d: %#x, want %#x", call, got, want)
		}
	}
}

// These are the refusals that have no harmless control on a real kernel.
func TestRefusalsByNameAndArgument(t *testing.T) {
	const x32 = 0x40000000
	for _, c := range []struct {
		arch, call uint32
		args       []uint32
		want       uint32
	}{
		{auditArch, unix.SYS_INIT_MODULE, nil, refuse},
		{auditArch, unix.SYS_FINIT_MODULE, nil, refuse},
		{auditArch, unix.SYS_DELETE_MODULE, nil, refuse},
		{auditArch, unix.SYS_KEXEC_LOAD, nil, refuse},
		{auditArch, unix.SYS_FSOPEN, nil, refuse},
		{auditArch, unix.SYS_PIVOT_ROOT, nil, refuse},
		{auditArch, x32 | unix.SYS_GETPID, nil, absent},
		{unix.AUDIT_ARCH_I386, 20, nil, unix.SECCOMP_RET_KILL_PROCESS},
		{unix.AUDIT_ARCH_ARM, 20, nil, unix.SECCOMP_RET_KILL_PROCESS},
		{auditArch, unix.SYS_UNSHARE, []uint32{unix.CLONE_NEWTIME}, refuse},
		{auditArch, unix.SYS_UNSHARE, []uint32{unix.CLONE_FILES}, allow},
		{auditArch, unix.SYS_CLONE, []uint32{unix.CLONE_VM | unix.CLONE_NEWNET}, refuse},
		{auditArch, unix.SYS_CLONE, []uint32{unix.CLONE_VM | unix.CLONE_THREAD}, allow},
		{auditArch, unix.SYS_SOCKET, []uint32{unix.AF_ALG}, refuse},
		{auditArch, unix.SYS_SOCKETPAIR, []uint32{unix.AF_TIPC}, refuse},
		{auditArch, unix.SYS_IOCTL, []uint32{0, unix.TCGETS}, allow},
	} {
		if got := verdict(t, filter(nil), c.arch, c.call, c.args...); got != c.want {
			t.Errorf("%+v: %#x", c, got)
		}
	}
}

func FuzzParseSockaddr(f *testing.F) {
	f.Add([]byte{unix.AF_INET, 0, 1, 187, 198, 18, 0, 2})
	f.Add(append([]byte{unix.AF_INET6, 0, 0, 80}, make([]byte, 24)...))
	f.Fuzz(func(t *testing.T, raw []byte) {
		at, ok := parseSockaddr(raw)
		if family, _ := sockaddr(at); ok && (family != int(raw[0]) || at.Port() != uint16(raw[2])<<8|uint16(raw[3])) {
			t.Fatalf("% x read as %v", raw, at)
		}
	})
}
