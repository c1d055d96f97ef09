package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// This takes over a process that is a machine's init or its steward.
func init() {
	switch {
	case len(os.Args) == 1 && os.Args[0] == stewardName:
		steward()
		os.Exit(0)
	case len(os.Args) > 0 && os.Args[0] == initPath && os.Getpid() == 1:
		halt(serveAsInit())
	}
}

// halt ends the machine. QEMU takes a restart for that, which needs no driver.
func halt(cause error) {
	fmt.Fprintln(os.Stderr, "cordon's init:", cause)
	_ = unix.IoctlSetInt(2, unix.TCSBRK, 1) // tcdrain
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	os.Exit(1)
}

func serveAsInit() error {
	if err := mountRoot(); err != nil {
		return err
	}
	if err := loadModules(); err != nil {
		return err
	}
	orders, err := openPort(controlPort)
	if err != nil {
		return err
	}
	stream, err := openPort(tunnelPort)
	if err != nil {
		return err
	}
	channel, mounted := wire.NewChannel[order](wire.Plain{ReadWriter: orders}), share{}
	for {
		o, _, err := channel.Receive()
		if err != nil {
			return err
		}
		setClock(o.Now, o.Boot != nil)
		if o.Boot == nil {
			err = mounted.forget(o.Forget)
		} else if err = mounted.mount(o.Boot); err == nil {
			err = startSteward(o.Boot, stream)
		}
		var answer order
		if err != nil {
			answer.Failed = err.Error()
		}
		if err := channel.Send(answer); err != nil {
			return err
		}
	}
}

// mountRoot moves to a bind of the initramfs, since a box cannot pivot away from
// the first root of all, and mounts the kernel's own file systems.
func mountRoot() error {
	const root = "/bound"
	if err := errors.Join(
		os.Chmod("/", 0o755), os.Mkdir(root, 0o755), unix.Mount("/", root, "", unix.MS_BIND, ""),
		unix.Chdir(root), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/"),
	); err != nil {
		return fmt.Errorf("leaving the first root: %w", err)
	}
	for _, m := range [][3]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"cgroup2", cgroups, "nsdelegate"}} {
		if err := mount(m[0], m[0], m[1], unix.MS_NOSUID|unix.MS_NOEXEC, m[2]); err != nil {
			return err
		}
	}
	return nil
}

func mount(kind, source, target string, flags uintptr, options string) error {
	if err := errors.Join(os.MkdirAll(target, 0o755), unix.Mount(source, target, kind, flags, options)); err != nil {
		return fmt.Errorf("mounting %s: %w", kind, err)
	}
	return nil
}

func loadModules() error {
	paths, _ := filepath.Glob(modulesDir + "/*")
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(module, "")
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return nil
}

// openPort returns once the host is known to be there. Until then a write waits,
// but a read would find the end.
func openPort(number string) (*os.File, error) {
	for began := time.Now(); time.Since(began) < orderPatience; time.Sleep(2 * time.Millisecond) {
		paths, _ := filepath.Glob("/dev/vport*p" + number)
		if len(paths) == 0 {
			continue
		}
		fd, err := unix.Open(paths[0], unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil { // the name comes just before the device
			continue
		}
		port := os.NewFile(uintptr(fd), paths[0])
		_, err = port.Write([]byte{0})
		return port, err
	}
	return nil, errors.New("the machine has no serial port " + number)
}

// setClock keeps to the host's time, which dates the files and goes on while the
// host sleeps. A smaller difference than a second may be the message's delay.
func setClock(host int64, always bool) {
	if always || time.Since(time.Unix(0, host)).Abs() > time.Second {
		now := unix.NsecToTimeval(host)
		_ = unix.Settimeofday(&now)
	}
}
