package commits

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/git"
)

const (
	recordFormat = "commits"
	recordFile   = "/work.jsonl"
	baseFile     = "/base"
	objectsDir   = "/objects"
)

// record is what the last look at the layer found.
type record struct {
	// Layer is the digest of the layer's refs at that time.
	Layer string `json:"layer,omitempty"`
	// Rebuild says that the layer must be made anew before the next run, and
	// means nothing until then.
	Rebuild bool `json:"rebuild,omitempty"`
	// Head is nil while the box has the HEAD that the host gave it.
	Head       *storedHead `json:"head,omitempty"`
	Refs       []Ref       `json:"refs,omitempty"`
	Commits    []Commit    `json:"commits,omitempty"`
	Unfinished string      `json:"unfinished,omitempty"`
	Problem    string      `json:"problem,omitempty"`

	paths []touched
}

type storedHead struct {
	Ref    stored.Path `json:"ref,omitempty"`
	Commit string      `json:"commit,omitempty"`
}

type touched struct {
	Path stored.Path `json:"path"`
	// Swept says that the user had uncommitted edits here when the commit came.
	Swept bool `json:"swept,omitempty"`
	// Applied says that an earlier apply has put the box's file on the host.
	Applied bool `json:"applied,omitempty"`
	// Left is the stamp of the host's file after the last such apply. While it
	// holds, what is uncommitted there is not the user's.
	Left int64 `json:"left,omitempty"`
}

func (r *record) head(base git.Head) git.Head {
	if r.Head == nil {
		return base
	}
	return git.Head{Ref: string(r.Head.Ref), Commit: r.Head.Commit}
}

func (r *record) refsOf(module stored.Path) []Ref {
	return slices.DeleteFunc(slices.Clone(r.Refs), func(ref Ref) bool { return ref.Module != module })
}

func (r *record) modules() []stored.Path {
	var modules []stored.Path
	for _, ref := range r.Refs {
		modules = append(modules, ref.Module)
	}
	return sorted(modules)
}

func ids(refs []Ref) []string {
	list := make([]string, len(refs))
	for i, ref := range refs {
		list[i] = ref.ID
	}
	return list
}

// readRecord returns an empty record for a missing file.
func readRecord(file string) (*record, error) {
	var paths []touched
	r, err := stored.Read[record](file, recordFormat, func(t *touched) { paths = append(paths, *t) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.paths = paths
	if slices.ContainsFunc(r.Refs, func(ref Ref) bool { return !git.IsID(ref.ID) || ref.Module == "" || ref.Name == "" }) {
		return nil, stored.Damaged(file, errors.New("it holds a malformed ref"))
	}
	return &r, nil
}

func (r *record) write(file string) error {
	return stored.Write(file, recordFormat, r, len(r.paths), slices.Values(r.paths))
}

func (s *Store) load() (*record, error) { return readRecord(s.Dir + recordFile) }

func (s *Store) save(r *record) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return r.write(s.Dir + recordFile)
}

// base returns the zero Head if there is none. The file is written without a
// sync, to keep that off the start of a run, so a crash may leave it empty.
func (s *Store) base() (git.Head, error) {
	data, err := os.ReadFile(s.Dir + baseFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return git.Head{}, nil
	} else if err != nil {
		return git.Head{}, err
	}
	fields := strings.Split(strings.TrimSuffix(string(data), "\n"), " ")
	version, _ := strconv.Atoi(fields[0])
	if err := stored.CheckVersion(s.Dir+baseFile, version); err != nil {
		return git.Head{}, err
	}
	if len(fields) != 3 || fields[1] != "" && !git.IsID(fields[1]) || fields[2] != "" && !git.IsRef(fields[2]) {
		return git.Head{}, stored.Damaged(s.Dir+baseFile, errors.New("it names no commit or branch"))
	}
	return git.Head{Commit: fields[1], Ref: fields[2]}, nil
}

func (s *Store) setBase(h git.Head) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	file := s.Dir + baseFile
	if err := os.WriteFile(file+".new", []byte("1 "+h.Commit+" "+h.Ref+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}
