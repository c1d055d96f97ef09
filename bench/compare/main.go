//go:build linux

// Command compare measures cordon beside its peers, and prints the figures of
// docs/performance.md. Run it as root from the repository:
//
//	go run ./bench/compare [-rows start,backends,scale,build,files,memory,many] [-rounds N]
//
// It installs the npm peers in a scratch directory, moves to a network
// namespace with nothing but loopback, and measures as an unprivileged user.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/fsx"
)

type group struct {
	name    string
	measure func(*lab) error
}

func groups() []group {
	return []group{
		{"start", (*lab).start}, {"backends", (*lab).backends}, {"scale", (*lab).scale}, {"build", (*lab).build},
		{"files", (*lab).files}, {"memory", (*lab).memory}, {"many", (*lab).many},
	}
}

func main() {
	var all []string
	for _, g := range groups() {
		all = append(all, g.name)
	}
	rows := flag.String("rows", strings.Join(all, ","), "the groups of rows to measure")
	l := &lab{}
	flag.IntVar(&l.rounds, "rounds", 101, "rounds for commands that take milliseconds; slower ones get fewer")
	flag.BoolVar(&l.peers, "peers", true, "also measure srt, codex sandbox and podman")
	flag.StringVar(&l.root, "prepared", "", "used by the second stage: the scratch directory")
	flag.Parse()
	l.rows = strings.Split(*rows, ",")

	var err error
	switch unknown := slices.IndexFunc(l.rows, func(row string) bool { return !slices.Contains(all, row) }); {
	case unknown >= 0:
		err = fmt.Errorf("there are no rows called %q; there are %s", l.rows[unknown], strings.Join(all, ", "))
	case l.rounds < 1:
		err = errors.New("-rounds is at least 1")
	case os.Geteuid() != 0:
		err = errors.New("run this as root: it makes a network namespace, and measures as another user")
	case l.root == "":
		err = l.prepareAndMeasure()
	default:
		err = l.measure()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// prepareAndMeasure does what needs a network, and then starts the second stage
// without one. Its PID namespace ends whatever a peer or a failure leaves behind.
func (l *lab) prepareAndMeasure() (err error) {
	if l.root, err = os.MkdirTemp("/var/tmp", "cordon-compare-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fsx.RemoveAll(l.root)) }()
	if err := l.install(); err != nil {
		return err
	}
	// A shell is the first process there, so that orphans are reaped.
	stage := exec.Command("sh", append([]string{"-c", `"$@"; exit $?`, "sh", os.Args[0], "-prepared", l.root}, os.Args[1:]...)...)
	stage.Stdout, stage.Stderr = os.Stdout, os.Stderr
	stage.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL,
	}
	return stage.Run()
}

func (l *lab) measure() error {
	if err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), loopbackUp()); err != nil {
		return err
	}
	fmt.Println("| Measure | Median | Quartiles | Ratio | Target |\n|---|---|---|---|---|")
	for _, g := range groups() {
		if slices.Contains(l.rows, g.name) {
			if err := g.measure(l); err != nil {
				return fmt.Errorf("%s: %w", g.name, err)
			}
		}
	}
	return nil
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
