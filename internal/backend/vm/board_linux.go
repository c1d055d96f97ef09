package vm

import (
	"runtime"
	"strconv"
)

// board is what differs from one processor's machine to another's.
type board struct {
	qemu, debianQEMU, fedoraQEMU string
	machine                      []string
	emulatedCPU                  string
	cmdline                      string
}

func thisBoard() board {
	if runtime.GOARCH == "arm64" {
		return board{
			qemu: "qemu-system-aarch64", debianQEMU: "qemu-system-arm", fedoraQEMU: "qemu-system-aarch64-core",
			machine:     []string{"-machine", "virt,gic-version=max,memory-backend=ram"},
			emulatedCPU: "max,pauth-impdef=on", cmdline: "console=ttyAMA0",
		}
	}
	// Not microvm, which has no timer to measure the processor's against: on a busy
	// host an emulated kernel hangs there.
	return board{
		qemu: "qemu-system-x86_64", debianQEMU: "qemu-system-x86", fedoraQEMU: "qemu-system-x86-core",
		machine:     []string{"-machine", "q35,sata=off,smbus=off,vmport=off,smm=off,memory-backend=ram", "-bios", "qboot.rom"},
		emulatedCPU: "max,la57=off,erms=off,fsrm=off", // with the last two, memory is copied by the byte
		cmdline:     "console=ttyS0 reboot=t no_timer_check noreplace-smp tsc=reliable pci=lastbus=0 edd=off i8042.nokbd i8042.noaux",
	}
}

// size is how much of the host a machine gets.
type size struct {
	memory int64
	cpus   int
}

// qemuArgv describes a machine with a console, two ports and the share. It has no
// disk and no network device.
func qemuArgv(qemu string, s size, kvm bool) []string {
	b := thisBoard()
	argv := append([]string{qemu}, b.machine...)
	cmdline := b.cmdline + " quiet panic=-1 rdinit=" + initPath +
		" lsm=landlock,yama random.trust_cpu=on cryptomgr.notests rcupdate.rcu_expedited=1 audit=0 printk.time=0"
	if kvm {
		argv = append(argv, "-accel", "kvm", "-cpu", "host")
	} else {
		argv = append(argv, "-accel", "tcg,tb-size=256", "-cpu", b.emulatedCPU)
		cmdline += " mitigations=off" // an emulated processor does not speculate
	}
	for _, name := range socketNames() {
		argv = append(argv, "-chardev", "socket,id="+name+",path="+socketPath(name))
	}
	memory := strconv.FormatInt(s.memory>>20, 10) + "M"
	return append(argv,
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-smp", strconv.Itoa(s.cpus), "-m", memory, "-object", "memory-backend-memfd,id=ram,share=on,size="+memory,
		"-kernel", jailKernel, "-initrd", jailInitramfs, "-append", cmdline,
		"-serial", "stdio", "-qmp", "chardev:"+monitorSocket,
		"-device", "vhost-user-fs-pci,chardev="+filesSocket+",tag="+shareTag,
		"-device", "virtio-serial-pci,max_ports=3",
		"-device", "virtserialport,chardev="+controlSocket+",nr="+controlPort,
		"-device", "virtserialport,chardev="+tunnelSocket+",nr="+tunnelPort,
	)
}
