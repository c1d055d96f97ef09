package output

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/journal"
)

// Folder lies beside a log. It holds RUN.STREAM for each tail, and the list of
// those that have been pruned: a line with the version, then one name a line.
const Folder = "output"

const (
	prunedFile   = "pruned"
	prunedHeader = "cordon-pruned 1"
)

func tails(o *journal.Output) [streams]*journal.Tail {
	return [...]*journal.Tail{Terminal: &o.Terminal, Stdout: &o.Stdout, Stderr: &o.Stderr}
}

// Redactor is what a vault does to a stream.
type Redactor func(io.Writer) io.WriteCloser

// Keep stores a run's tails beside the log in dir, and returns what the log
// should say of those that it could store.
func Keep(dir, run string, raws []Raw, redacting Redactor) (kept journal.Output, err error) {
	for _, raw := range raws {
		if raw.Stream < 0 || raw.Stream >= streams {
			return kept, fmt.Errorf("there is no stream %d", int(raw.Stream))
		}
		data, cut := redact(raw, redacting)
		if err := os.MkdirAll(filepath.Join(dir, Folder), 0o700); err != nil {
			return kept, err
		}
		if err := fsx.ReplaceUnsynced(filepath.Join(dir, Folder, run+"."+raw.Stream.String()), data, 0o600); err != nil {
			return kept, err
		}
		*tails(&kept)[raw.Stream] = journal.Tail{Bytes: raw.Total, Cut: cut, SHA256: sha256.Sum256(data)}
	}
	return kept, nil
}

// redact drops the lead by its length before redaction. Were it measured after,
// a window that is mostly secrets would shrink until its first bytes were kept,
// and those may be the second half of one.
func redact(raw Raw, redacting Redactor) (data []byte, cut bool) {
	var out bytes.Buffer
	w, lead := redacting(&out), max(0, len(raw.Data)-Limit)
	_, _ = io.WriteString(w, raw.Data[:lead]) // a Buffer takes everything
	cut = out.Len() > 0 || raw.Total > int64(len(raw.Data))
	out.Reset()
	_, _ = io.WriteString(w, raw.Data[lead:])
	_ = w.Close()
	return out.Bytes()[max(0, out.Len()-Limit):], cut || out.Len() > Limit
}

// State is what has become of a tail.
type State string

// The states.
const (
	Intact  State = "intact"
	Pruned  State = "pruned"
	Missing State = "missing"
	Altered State = "altered"
)

// Kept is a tail that a log names. It has Data only if it is Intact.
type Kept struct {
	journal.Tail
	Stream Stream
	State  State
	Data   []byte
}

// Load reads the tails of a run, and holds each against its hash. The folder
// and the run's id may come from a stranger.
func Load(dir, run string, logged journal.Output) (all []Kept, err error) {
	folder, err := fsx.Open(filepath.Join(dir, Folder))
	if err == nil {
		defer folder.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for s, tail := range tails(&logged) {
		if *tail == (journal.Tail{}) {
			continue
		}
		k := Kept{Tail: *tail, Stream: Stream(s), State: Missing}
		if folder != nil && !strings.ContainsAny(run, "/\x00") {
			if err := k.read(folder, run+"."+k.Stream.String()); err != nil {
				return nil, err
			}
		}
		all = append(all, k)
	}
	return all, nil
}

func (k *Kept) read(folder *fsx.Dir, name string) error {
	switch stat, err := folder.Lstat(name); {
	case err != nil:
		return err
	case stat.Kind == fsx.Absent:
		if wasPruned(folder, name) {
			k.State = Pruned
		}
		return nil
	case stat.Kind != fsx.File || stat.Size > Limit:
		k.State = Altered
		return nil
	}
	data, err := folder.ReadFile(name, Limit)
	if k.State = Altered; sha256.Sum256(data) == k.SHA256 {
		k.State, k.Data = Intact, data
	}
	return err
}

func wasPruned(folder *fsx.Dir, name string) bool {
	list, err := folder.Open(prunedFile)
	if err != nil {
		return false
	}
	defer list.Close()
	for lines := bufio.NewScanner(list.Reader()); lines.Scan(); {
		if lines.Text() == name {
			return true
		}
	}
	return false
}

// Prune removes the tails that are at least so old, and returns their number.
// It lists them first, so that a crash cannot make one read as missing.
func Prune(dir string, age time.Duration, dryRun bool) (int, error) {
	folder := filepath.Join(dir, Folder)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	var old []string
	for _, e := range entries {
		if info, err := e.Info(); err == nil && e.Name() != prunedFile && (age == 0 || time.Since(info.ModTime()) >= age) {
			old = append(old, e.Name())
		}
	}
	if err != nil || dryRun || len(old) == 0 {
		return len(old), err
	}
	if err := listPruned(filepath.Join(folder, prunedFile), old); err != nil {
		return 0, err
	}
	for _, name := range old {
		err = errors.Join(err, fsx.RemoveAll(filepath.Join(folder, name)))
	}
	return len(old), err
}

func listPruned(path string, names []string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// Each batch starts on a new line, since the last may have been cut short.
	batch := "\n" + strings.Join(names, "\n")
	if info, err := f.Stat(); err == nil && info.Size() == 0 {
		batch = prunedHeader + batch
	}
	_, err = f.WriteString(batch)
	return errors.Join(err, f.Sync(), f.Close())
}
