package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/carry"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// Swept is a Job whose supervisor has gone.
type Swept struct {
	Name      string             `json:"name"`
	Context   policy.KubeContext `json:"context,omitempty"`
	Namespace policy.Namespace   `json:"namespace,omitempty"`
	Box       policy.BoxName     `json:"box,omitempty"`
	Project   string             `json:"project,omitempty"`
	Removed   bool               `json:"removed"`
	Reason    string             `json:"reason,omitempty"` // for keeping it
}

// Sweep deletes this installation's Jobs whose supervisor has gone, but for those that
// hold work. It starts kubectl only for a record that no one has locked.
func Sweep(p *policy.Policy, state string, dryRun bool) (swept []Swept) {
	dir := filepath.Join(state, ownDir, "jobs")
	entries, _ := os.ReadDir(dir) // there may never have been one
	found := make([]*Swept, len(entries))
	turns := make(chan struct{}, 8) // a cluster that has gone takes a while not to answer
	var sweeps sync.WaitGroup
	for i, entry := range entries {
		turns <- struct{}{}
		sweeps.Go(func() {
			defer func() { <-turns }()
			lock, err := fsx.Open(filepath.Join(dir, entry.Name()))
			if err != nil {
				return
			}
			defer lock.Close()
			if strings.HasPrefix(entry.Name(), namePrefix) && lock.TryLock() == nil {
				found[i] = sweep(p, state, entry.Name(), dryRun)
			}
		})
	}
	sweeps.Wait()
	for _, s := range found {
		if s != nil {
			swept = append(swept, *s)
		}
	}
	return swept
}

// sweep returns nil for a Job that has gone already.
func sweep(p *policy.Policy, state, name string, dryRun bool) *Swept {
	j, err := openJob(state, name, p)
	if errors.Is(err, carry.ErrLost) {
		return nil
	} else if err != nil {
		return &Swept{Name: name, Reason: err.Error()}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s, err := j.look(ctx)
	// A cluster that has been taken down never says that the Job has gone.
	if gone := err == nil && s.job == nil || err != nil && time.Now().After(j.Expires); gone && (dryRun || j.forget() == nil) {
		return nil
	}
	if err == nil && j.Steward != nil && s.running() {
		err = j.holdsNoWork(ctx)
	}
	if err == nil && !dryRun {
		err = j.remove()
	}
	swept := &Swept{name, j.Context, j.Namespace, j.Box, j.Project, err == nil && !dryRun, ""}
	if err != nil {
		swept.Reason = err.Error()
	}
	return swept
}

func (j *job) holdsNoWork(ctx context.Context) error {
	conn, err := j.connect(ctx, request{Kind: wantWork})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return errors.New("its pod does not say whether it holds work")
	}
	if answer[0] != 0 {
		return fmt.Errorf("it holds work of box %[1]s of %[2]s; there, `cordon fetch -b %[1]s` brings that back, or with --give-up drops it", j.Box, j.Project)
	}
	return nil
}
