package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

const (
	kvmDevice = "/dev/kvm"
	// kvmFailed, in the cache, spares later boots the wait for a KVM that opens and
	// runs nothing. It lapses, since a busy host may have been the cause. Only its
	// time counts, and its name holds the version of that format.
	kvmFailed   = "kvm-failed-1"
	kvmDistrust = 6 * time.Hour
)

var errKVMFailed = errors.New("KVM has lately failed to boot it")

// chooseAcceleration returns why a machine is to be emulated, or nil for KVM.
func chooseAcceleration(asked policy.Acceleration, cache string) (noKVM, err error) {
	if asked == policy.Emulation {
		return errors.New("vm.acceleration asks for that"), nil
	}
	noKVM = whyNoKVM()
	if asked == policy.KVM {
		if noKVM == nil {
			return nil, nil
		}
		return nil, fault.New("vm.acceleration asks for KVM, but %w", noKVM).
			Hint("switch virtualisation on in the firmware or the outer hypervisor, join the device's group with\n  sudo usermod -aG kvm $USER\nor set vm.acceleration = \"auto\"")
	}
	if noKVM == nil && distrustsKVM(cache) {
		return errKVMFailed, nil
	}
	return noKVM, nil
}

func whyNoKVM() error {
	// Some hosts have the device without the hardware, for kernels built to suit.
	// Any other kernel hangs there.
	if info := clone.ReadProc("cpuinfo"); runtime.GOARCH == "amd64" && !strings.Contains(info, " vmx") && !strings.Contains(info, " svm") {
		return errors.New("the processor offers no virtualisation")
	}
	device, err := os.OpenFile(kvmDevice, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("%s does not open (%w)", kvmDevice, errors.Unwrap(err))
	}
	return device.Close()
}

// distrustsKVM takes a time far ahead for that of a clock that was wrong.
func distrustsKVM(cache string) bool {
	info, err := os.Stat(filepath.Join(cache, kvmFailed))
	return err == nil && time.Since(info.ModTime()).Abs() < kvmDistrust
}

func distrustKVM(cache string) {
	_ = os.WriteFile(filepath.Join(cache, kvmFailed), []byte{'\n'}, 0o600)
}
