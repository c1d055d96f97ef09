package control

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"cordon/internal/fault"
)

// Allow asks every live run of the box in dir to allow a rule. It returns the
// answer of each, which is nil where it is done, and none if no run is live.
func Allow(dir, rule string) (answers []error, err error) {
	return broadcast(dir, request{Version: version, Op: "allow", Rule: rule})
}

// Revoke asks every live run of the box in dir to revoke a secret. It returns
// as Allow does.
func Revoke(dir, name string) (answers []error, err error) {
	return broadcast(dir, request{Version: version, Op: "revoke", Name: name})
}

func broadcast(dir string, r request) (answers []error, err error) {
	outcomes, err := gather(dir, r)
	for _, o := range outcomes {
		answers = append(answers, o.err)
	}
	return answers, err
}

// outcome is one run's reply.
type outcome struct {
	Waiting
	err error
}

// gather asks all at once, so that a suspended run keeps no other waiting.
func gather(dir string, r request) ([]outcome, error) {
	f, err := os.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	d := directory{f}
	names, err := d.sockets()
	if err != nil {
		return nil, err
	}
	answers := make([]outcome, len(names))
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() { answers[i].err = ask(d.path(name), r, &answers[i].Waiting) })
	}
	wg.Wait()
	return slices.DeleteFunc(answers, func(o outcome) bool { return isGone(o.err) }), nil
}

// isGone reports whether a run had ended, or ended before it answered.
func isGone(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrNotExist) || errors.Is(err, io.EOF)
}

func ask(socket string, r request, w *Waiting) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_ = send(conn, r) // a run that refuses us does not read this, and still answers
	line, err := bufio.NewReader(io.LimitReader(conn, maxReply)).ReadBytes('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fault.New("a run did not answer in %v", patience).Hint("if it is suspended, resume it and try again")
	} else if err != nil {
		return err
	}
	var answer reply
	if json.Unmarshal(line, &answer) != nil {
		answer = reply{}
	}
	*w = answer.Waiting
	return answer.err()
}
