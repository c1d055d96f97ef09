package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// socket is the steward's. Being abstract, it cannot be replaced while it is bound,
// and the guest gives the box abstract names of its own.
const socket = "@cordon-steward"

// InPod takes over in a process that is one of a pod's own, and returns in any other.
func InPod() {
	var err error
	switch args := os.Args; {
	case len(args) == 3 && args[1] == stewardArg && os.Getpid() == 1:
		var t terms
		if err = json.Unmarshal([]byte(args[2]), &t); t.Version != version() {
			fmt.Fprintf(os.Stderr, "it speaks %s, and the supervisor %.20q\n", version(), t.Version)
			os.Exit(exitVersion)
		}
		if err == nil {
			err = runSteward(t)
		}
	case len(args) == 2 && args[1] == relayArg:
		err = relay()
	case len(args) == 3 && args[1] == probeArg:
		os.Exit(probe(args[2]))
	default:
		return
	}
	// This is all that a steward ever writes to the container's log.
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func undumpable() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// relay joins its standard streams to the steward, until either side ends. It runs
// outside the box as the box's user, and before it can protect itself only Landlock
// keeps the box from writing to its memory.
func relay() error {
	conn, err := net.Dial("unix", socket)
	for began := time.Now(); err != nil && time.Since(began) < 5*time.Second; { // the steward may be starting
		time.Sleep(20 * time.Millisecond)
		conn, err = net.Dial("unix", socket)
	}
	if err := errors.Join(err, undumpable()); err != nil {
		return fmt.Errorf("cannot reach the pod's steward: %w", err)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn) // the link above tells a break from an end
	return nil
}
