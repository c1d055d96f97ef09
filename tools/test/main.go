// Command test runs `go test`, and ends by naming each test that skipped and
// what it lacked, which `go test` hides in a package that passes. Its arguments
// go to `go test`; with none, it tests everything.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		args = []string{"./..."}
		fmt.Println("Testing every package. The tests of the real binary, in e2e, take several minutes.")
	}
	cmd := exec.Command("go", append([]string{"test", "-json", "-timeout=18m"}, args...)...)
	// As the binary is built, unless the caller says otherwise: the last value wins.
	cmd.Env = append([]string{"CGO_ENABLED=0"}, os.Environ()...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r := newReport(os.Stdout)
	readErr := r.read(events)
	_ = events.Close()
	err = cmd.Wait()
	r.summary()
	if err == nil && r.passed == 0 {
		err = errors.New("no test ran")
	}
	return errors.Join(readErr, err)
}
