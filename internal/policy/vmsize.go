package policy

import (
	"math"
	"runtime"
)

const (
	// vmOverhead is the memory that a kernel, init and the steward need beside the
	// box's own. The kernel also takes a share of each page.
	vmOverhead, pageShare = 256 << 20, 32
	// emulatedMemory is the default under emulation, where each gigabyte adds to the boot.
	emulatedMemory = 2 << 30
	mostVMCPUs     = 64
)

// VMSize is how much of the host a virtual machine gets under these limits.
func (l Limits) VMSize(kvm bool) (memory int64, cpus int) {
	all := hostMemory()
	memory, cpus = max(all/2, 2*vmOverhead), min(runtime.NumCPU(), mostVMCPUs)
	if l.CPUs != 0 {
		cpus = int(min(math.Ceil(float64(l.CPUs)), float64(cpus)))
	} else if !kvm {
		cpus = 1
	}
	if l.Memory != 0 {
		box := min(int64(l.Memory), all)
		memory = box + box/pageShare + vmOverhead
	} else if !kvm {
		memory = min(memory, emulatedMemory)
	}
	return memory &^ (2<<20 - 1), cpus
}

// roomInVM is the highest limits that make a machine no larger than it is without
// any. Unless KVM is insisted on, the machine may turn out to be emulated.
func roomInVM(a Acceleration) Limits {
	memory, cpus := Limits{}.VMSize(a == KVM)
	room := Limits{Memory: Size((memory - vmOverhead) * pageShare / (pageShare + 1))}
	if a != KVM { // which has every processor
		room.CPUs = CPUs(cpus)
	}
	return room
}
