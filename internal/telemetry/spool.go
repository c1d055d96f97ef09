package telemetry

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// SendCommand is the hidden command of the process that empties a spool.
const SendCommand = "telemetry-send"

// The limits of a spool. Past the first, new batches are dropped.
const (
	maxSpooled = 256
	maxAge     = 24 * time.Hour
)

const (
	batchSuffix = ".jsonl"
	errorFile   = "error"
)

// Spool holds batches of events for one destination, so that none is ever sent to
// another. Its sender holds a lock on the directory.
type Spool struct {
	State string // cordon's state directory
	// Target is a file's absolute path, or an endpoint's URL.
	Target string
	// Headers is the path of the file that has those for an endpoint.
	Headers string
}

// IsFile reports whether the destination is a file.
func (s Spool) IsFile() bool { return filepath.IsAbs(s.Target) }

func (s Spool) dir() string {
	sum := sha256.Sum256([]byte(s.Target + "\x00" + s.Headers))
	return filepath.Join(s.State, "telemetry", fmt.Sprintf("%x", sum[:8]))
}

// batches lists those in dir, the oldest first.
func batches(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type().IsRegular() && strings.HasSuffix(e.Name(), batchSuffix) && e.Name()[0] != '.' {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// Put adds a batch, unless the spool is full.
func (s Spool) Put(events []Event) error {
	if err := os.MkdirAll(s.dir(), 0o700); err != nil {
		return err
	}
	if len(batches(s.dir())) >= maxSpooled {
		return fmt.Errorf("%d batches are waiting already", maxSpooled)
	}
	name := fmt.Sprintf("%020d-%.8s%s", time.Now().UnixNano(), rand.Text(), batchSuffix)
	return fsx.ReplaceUnsynced(filepath.Join(s.dir(), name), encodeLines(events), 0o600)
}

func encodeLines(events []Event) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	for _, e := range events {
		_ = enc.Encode(e) // it holds nothing that JSON cannot
	}
	return b.Bytes()
}

// decodeLines leaves out a line that a crash has damaged, or of another version.
func decodeLines(data []byte) (events []Event) {
	for line := range bytes.Lines(data) {
		var e Event
		if json.Unmarshal(line, &e) == nil && e.Version == Version && e.Name != "" {
			events = append(events, e)
		}
	}
	return events
}

// lock returns nil if a sender is at work.
func (s Spool) lock() *os.File {
	dir, err := os.OpenFile(s.dir(), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil && unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		return dir
	}
	_ = dir.Close()
	return nil
}

// Wake starts a sender, unless one is at work. It shares no stream, session or
// directory with this process, so nobody who waits for this one waits for it.
// untrusted are the project, and the paths that its boxes may write.
func (s Spool) Wake(environ, untrusted []string) error {
	dir := s.lock()
	if dir == nil {
		return nil
	}
	_ = fsx.Release(dir)
	if err := sys.CloseOnExecFrom(3); err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	env := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}, strings.ToUpper(name))
	})
	argv := append([]string{"cordon", SendCommand, s.State, s.Target, s.Headers}, untrusted...)
	return sys.Spawn(sys.Self(), argv, env, "/", []uintptr{null.Fd(), null.Fd(), null.Fd()})
}

// Report is how a destination is doing.
type Report struct {
	Target  string `json:"target"`
	Waiting int    `json:"waiting"` // batches
	// Error is why the last delivery failed, if it did.
	Error string `json:"error,omitempty"`
}

// Report reads the spool, and changes nothing.
func (s Spool) Report() Report {
	why, _ := os.ReadFile(filepath.Join(s.dir(), errorFile))
	return Report{s.Target, len(batches(s.dir())), string(why)}
}
