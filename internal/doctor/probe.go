package doctor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"
)

// ProbeCommand is the hidden command through which cordon runs Probe in a box.
const ProbeCommand = "doctor-probe"

// What the probes of limits try to take.
const (
	probeProcesses = 48
	probeMemory    = 128 << 20
)

// Probe tries one thing, and fails if that is refused.
func Probe(name, arg string) error {
	switch name {
	case "start":
		return nil
	case "read":
		_, err := os.ReadFile(arg)
		return err
	case "dial":
		conn, err := net.DialTimeout("tcp", arg, 5*time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	case "namespace":
		return spawn(newUserNamespace)
	case "edit":
		return errors.Join(os.Rename("dir", "moved"), os.WriteFile("new", nil, 0o600))
	case "fork":
		// None is waited for, so each counts against the limit until the end.
		for range probeProcesses {
			if err := spawn(0); err != nil {
				return err
			}
		}
		return nil
	case "allocate":
		memory := make([]byte, probeMemory)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		runtime.KeepAlive(memory)
		return nil
	}
	return fmt.Errorf("there is no probe called %q", name)
}
