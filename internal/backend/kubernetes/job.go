package kubernetes

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	jitter "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/backend/hosttool"
	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// ownDir, in the state directory, holds:
//
//	installation/ID/    made once; ID labels the Jobs
//	jobs/NAME/job.json  a record, from before the Job is made until it is deleted
//	slots/N/            see takeSlot
//
// A supervisor locks its Job's directory for as long as it lives.
const (
	ownDir        = "kubernetes"
	recordFile    = "job.json"
	recordVersion = 1
	namePrefix    = "cordon-"
)

// record is what it takes to find a Job again, and to be heard by its steward.
type record struct {
	Version int `json:"version"`
	cluster
	Installation string         `json:"installation"`
	Box          policy.BoxName `json:"box"`
	Project      string         `json:"project"`
	// Expires is when the cluster will have removed the Job by itself.
	Expires time.Time `json:"expires"`
	// Key is the seed of the supervisor's. It opens this pod's channel and nothing else.
	Key []byte `json:"key"`
	// The pod and its steward's public key are fixed before anything is sent.
	Pod     string `json:"pod,omitempty"`
	Steward []byte `json:"steward,omitempty"`
}

// job is one Job, seen from the machine that made it.
type job struct {
	record
	name, dir string
	lock      *fsx.Dir // nil but in its supervisor
}

func randomName() string { return strings.ToLower(rand.Text()) }

// isName reports whether kubectl can take s for nothing but the name of an object.
func isName(s string) bool {
	return s != "" && len(s) <= 253 && s[0] != '-' && s[0] != '.' && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

// installation is random, since two users may have the same path on two machines.
func installation(state string) (string, error) {
	dir := filepath.Join(state, ownDir, "installation")
	entries, err := os.ReadDir(dir)
	if len(entries) == 0 {
		if err = os.MkdirAll(filepath.Join(dir, randomName()), 0o700); err == nil {
			entries, err = os.ReadDir(dir)
		}
	}
	for _, e := range entries {
		if e.IsDir() && isName(e.Name()) {
			return e.Name(), nil
		}
	}
	return "", errors.Join(fault.New("%s does not name this installation", dir).Hint("remove it"), err)
}

func newJob(state string, c cluster, p *policy.Policy, deadline policy.Duration) (j *job, err error) {
	j = &job{name: namePrefix + randomName()[:20], record: record{Version: recordVersion, cluster: c, Box: p.Box, Project: p.Project(), Key: make([]byte, ed25519.SeedSize)}}
	_, _ = rand.Read(j.Key)
	j.Expires = time.Now().Add(time.Duration(deadline) + 2*timeToLive).UTC().Truncate(time.Second)
	if j.Installation, err = installation(state); err != nil {
		return nil, err
	}
	// It gets its name only once it is locked, so that no sweep takes it for a leftover.
	j.dir = filepath.Join(state, ownDir, "jobs", "."+j.name)
	named := filepath.Join(filepath.Dir(j.dir), j.name)
	if err = os.MkdirAll(j.dir, 0o700); err == nil {
		j.lock, err = fsx.Open(j.dir)
	}
	if err == nil {
		err = errors.Join(j.lock.TryLock(), j.save())
	}
	if err == nil {
		err = os.Rename(j.dir, named)
	}
	if err != nil {
		j.lock.Close()
		return nil, errors.Join(err, os.RemoveAll(j.dir))
	}
	j.dir = named
	return j, nil
}

// openJob fails with carry.ErrLost for a Job that cordon has deleted.
func openJob(state, name string, p *policy.Policy) (*job, error) {
	if state == "" || !isName(name) {
		return nil, fault.New("cannot look for the Job %+.100q", name)
	}
	j := &job{name: name, dir: filepath.Join(state, ownDir, "jobs", name)}
	path := filepath.Join(j.dir, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New("%w: the Job %s has been deleted", carry.ErrLost, name)
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(data, &j.record); {
	case j.Version > recordVersion:
		return nil, fault.New("%s was written by a newer cordon (format %d; this one reads %d)", path, j.Version, recordVersion).Hint("upgrade cordon")
	case err != nil, len(j.Key) != ed25519.SeedSize, j.Context == "", j.Namespace == "", !isName(j.Installation), j.Pod != "" && !isName(j.Pod):
		return nil, fault.New("%s is damaged", path).Hint("remove its directory; the Job ends by itself")
	}
	j.kubectl, err = findKubectl(p, "KUBECONFIG") // the record has the Job's own
	return j, err
}

func (j *job) save() error {
	data, err := json.MarshalIndent(j.record, "", "  ")
	if err != nil {
		return err
	}
	return fsx.Replace(filepath.Join(j.dir, recordFile), append(data, '\n'), 0o600)
}

func (j *job) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(j.Key) }
func (j *job) public() []byte          { return j.key()[ed25519.SeedSize:] }

// create is not interrupted, or the Job could arrive after its deletion.
func (j *job) create(m manifest) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		// To validate, kubectl would download the cluster's whole schema.
		_, err := j.run(context.Background(), data, "create", "--filename=-", "--validate=false", "--output=name")
		if err == nil {
			return nil
		}
		// Jobs that are made at once collide in the count of their quota, and a new quota has none yet.
		if tries == 8 || !hosttool.Mentions(err.Error(), "cannot be fulfilled on resourcequotas", "status unknown for quota") {
			return j.explain(err.Error())
		}
		time.Sleep(jitter.N(time.Duration(tries) * 300 * time.Millisecond)) //nolint:gosec // no secret
	}
}

// remove deletes the Job, which takes its pod along, and then the record.
func (j *job) remove() error {
	if _, err := j.ask(context.Background(), nil, "delete", "jobs.batch", j.name, "--ignore-not-found", "--cascade=background", "--wait=false"); err != nil {
		return fault.New("could not delete the Job %s: %w", j.name, err).Hint("`cordon gc` tries again, and the Job ends by itself")
	}
	return j.forget()
}

func (j *job) forget() error { return os.RemoveAll(j.dir) }
