package change

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// Run is the time during which a command may write to the upper directory.
type Run struct {
	store    *Store
	start    int64 // nanoseconds since 1970
	hidden   []string
	snapshot *snapshot // nil if another process began the run
	live     liveState
}

// Begin starts a run, just before the upper directory is mounted. The hidden
// paths, relative to the project, are masked in it and never become changes.
func (s *Store) Begin(hidden []string) (*Run, error) {
	if _, err := s.Recover(); err != nil {
		return nil, err
	}
	if err := s.prepareUpper(); err != nil {
		return nil, err
	}
	if err := s.follow(hidden); err != nil {
		return nil, err
	}
	r := &Run{store: s, start: time.Now().UnixNano(), hidden: hidden}
	if err := r.mark(); err != nil {
		return nil, err
	}
	if err := s.restoreModes(); err != nil {
		return nil, err
	}
	r.snapshot = startSnapshot(s.cfg, r.start)
	return r, nil
}

// End finishes a run after its last process has ended: it records the bases of
// what the run touched, and tidies the upper directory. The set that it
// returns lists what is pending, and is already closed.
func (r *Run) End() (*Set, error) {
	r.snapshot.stop()
	defer r.snapshot.release()
	set, err := r.store.settle(r, false)
	if err != nil {
		return nil, fmt.Errorf("record the box's changes: %w", err)
	}
	return set, os.Remove(r.store.file("running"))
}

// prepareUpper gives the upper directory the project's mode and owner, which
// an overlay shows as those of its top.
func (s *Store) prepareUpper() error {
	project, err := fsx.Lstat(s.cfg.Project + "/.")
	if err != nil {
		return err
	}
	upper, err := fsx.Lstat(s.Upper())
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(s.Upper(), 0o700)
	}
	if err == nil && os.Geteuid() == 0 && (upper.UID != project.UID || upper.GID != project.GID) {
		err = os.Lchown(s.Upper(), int(project.UID), int(project.GID))
	}
	if err == nil && upper.Mode != project.Mode {
		err = fsx.Chmod(s.Upper(), project.Mode)
	}
	return err
}

// mark writes the file that says that a run is under way.
//
// File times come from a clock that lags by up to a tick, so a host edit just
// after the start could bear a time before it. Since Linux 6.13, a write to a
// file whose times were just read takes the exact time, and no later stamp on
// any file is earlier: hence the Stat. On older kernels the doubt lasts one
// tick, which the box spends starting up.
func (r *Run) mark() error {
	name := r.store.file("running")
	f, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Stat(); err == nil {
		_, err = f.WriteString(plainHeader("run", r.start) + plainItems(r.hidden...))
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

// readRunning returns the run that has begun and not ended, or nil.
func (s *Store) readRunning() (*Run, error) {
	start, hidden, err := readPlain(s.file("running"), "run")
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return &Run{store: s, start: start, hidden: hidden}, nil
}

// The two files on the path that starts a run are plain text, since the first
// use of encoding/json costs more than all the rest of Begin.

func plainHeader(format string, number int64) string {
	return fmt.Sprintf("cordon-%s %d %d\n", format, stored.Version, number)
}

func plainItems(items ...string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\x00") + "\x00"
}

func readPlain(file, format string) (number int64, items []string, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, nil, err
	}
	return parsePlain(string(data), file, format)
}

// parsePlain drops what a crash cut short: these files are not synced.
func parsePlain(data, file, format string) (number int64, items []string, err error) {
	header, body, whole := strings.Cut(data, "\n")
	if !whole {
		return 0, nil, nil
	}
	words := strings.Split(header, " ")
	if len(words) < 3 || words[0] != "cordon-"+format {
		return 0, nil, stored.Damaged(file, errors.New("bad header"))
	}
	version, _ := strconv.Atoi(words[1])
	if err := stored.CheckVersion(file, version); err != nil {
		return 0, nil, err
	}
	if number, err = strconv.ParseInt(words[2], 10, 64); err != nil {
		return 0, nil, stored.Damaged(file, err)
	}
	items = strings.Split(body, "\x00")
	return number, items[:len(items)-1], nil
}

// predates reports whether an entry was last changed before a moment.
func predates(st fsx.Stat, moment int64) bool {
	if st.Ctime%int64(time.Second) == 0 {
		// This file system rounds times down, by two seconds at worst.
		return st.Ctime+2*int64(time.Second) <= moment
	}
	return st.Ctime < moment
}
