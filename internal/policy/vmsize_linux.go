package policy

import "golang.org/x/sys/unix"

func hostMemory() int64 {
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host)
	return int64(host.Totalram) * int64(host.Unit)
}
