package carry

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// version is that of each stored file of the package.
const version = 1

// Account is what a box remembers of its far side. Its folder holds:
//
//	record.json  the Record
//	sent         the nodes of the trees that were pushed last
//	stage/       contents that are being fetched, and once all are there plan.json
//	stage/was-N/ what the steps of layer N have replaced so far
//
// The caller keeps any two users of one folder from overlapping.
type Account struct {
	Record
	dir string
	// Skipped hears of each path that could not be carried over.
	Skipped func(path string, why error)
	// after is for tests; see writer.
	after func(step) error
}

// Record is record.json.
type Record struct {
	Version int                `json:"version"`
	Backend policy.BackendName `json:"backend"`
	Place   string             `json:"place"`
	ID      string             `json:"id"`
	FlatDir string             `json:"flat_dir,omitempty"`
	// Unfetched says that a guest has had the trees, and may have changed them.
	Unfetched bool            `json:"unfetched,omitempty"`
	Roots     []hash          `json:"roots,omitempty"`
	Hidden    [][]stored.Path `json:"hidden,omitempty"`
	// Clean says that the next push is to remove the far side's ignored files.
	Clean bool `json:"clean,omitempty"`
	// Cleanings counts how often that was asked for.
	Cleanings int `json:"cleanings,omitempty"`
}

// OpenAccount reads the folder, which need not exist.
func OpenAccount(dir string) (*Account, error) {
	a := &Account{dir: dir, Skipped: func(string, error) {}}
	return a, a.Reload()
}

// Reload reads the record again.
func (a *Account) Reload() error {
	a.Record = Record{}
	err := readJSON(a.file("record.json"), &a.Record, &a.Version)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err == nil && (!isID(a.ID) || len(a.Hidden) != len(a.Roots)) {
		err = fmt.Errorf("%s is damaged", a.file("record.json"))
	}
	return err
}

func readJSON[T any](file string, into *T, itsVersion *int) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	switch err = json.Unmarshal(data, into); {
	case *itsVersion > version:
		return fault.New("%s was written by a newer cordon (format %d; this one reads %d)", file, *itsVersion, version).Hint("upgrade cordon")
	case err != nil || *itsVersion < 1:
		return fmt.Errorf("%s is damaged", file)
	}
	return nil
}

func writeJSON[T any](file string, value T, durable bool) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return replace(file, append(data, '\n'), durable)
}

func replace(file string, data []byte, durable bool) error {
	if durable {
		return fsx.Replace(file, data, 0o600)
	}
	return fsx.ReplaceUnsynced(file, data, 0o600)
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func isID(s string) bool {
	return len(s) == 16 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

func (a *Account) file(name string) string { return filepath.Join(a.dir, name) }

func (a *Account) save() error {
	a.Version = version
	return writeJSON(a.file("record.json"), a.Record, true)
}

var errUnfetched = errors.New("the box has work elsewhere that has not been fetched")

// Begin opens the box on the far side of a line, for a run.
func (a *Account) Begin(l *Line, name policy.BackendName, throwaway bool) error {
	if a.Unfetched {
		return errUnfetched
	}
	if a.ID == "" {
		a.ID = newID()
	}
	if err := errors.Join(os.MkdirAll(a.dir, 0o700), l.open(opening{ID: a.ID, Throwaway: throwaway})); err != nil {
		return err
	}
	a.Backend, a.Place, a.FlatDir, l.throwaway = name, l.place, l.flatDir, throwaway
	return a.save() // a push that is cut short goes on in the same box
}

// Flat says where the box finds the lower folders of its layers, and the rest. It
// is nil where the far side has mounts.
func (a *Account) Flat(lowers ...string) *view.Flat { return flatAt(a.FlatDir, lowers) }

func flatAt(dir string, lowers []string) *view.Flat {
	if dir == "" {
		return nil
	}
	f := &view.Flat{Own: dir + "/own", Tmp: dir + "/tmp", Home: dir + "/home"}
	for i, lower := range lowers {
		f.Copies = append(f.Copies, view.Copy{Of: lower, At: layerDir(dir, i) + "/tree"})
	}
	return f
}

func layerDir(dir string, i int) string { return dir + "/" + [...]string{"project", "gitdir"}[i] }

// Cargo is what a push is to bring about.
type Cargo struct {
	// Layers has the project, and its git directory if that is elsewhere.
	Layers   []Layer
	Repo     *git.Repo // nil without git
	Ignoring Ignoring
	// Seed, if set, is a folder whose files are laid over the box's home.
	Seed string
	// Hashes is a file in which to keep the hashes of the project's files.
	Hashes string
	// Without Writable, nothing is fetched afterwards.
	Writable, Copy bool
}

// Push makes the far side's trees like the layers, but for what is ignored. Nothing
// may run there meanwhile. From then on the account is Unfetched.
func (a *Account) Push(l *Line, c Cargo) (err error) {
	if a.Unfetched {
		return errUnfetched
	}
	for range 3 { // a file may change between being hashed and being sent
		if err = a.push(l, c); !errors.Is(err, errMismatch) {
			break
		}
	}
	return err
}

func (a *Account) push(l *Line, c Cargo) error {
	o, known := newOffer(newNodes(nil)), readHashes(c.Hashes)
	defer o.close()
	p := push{Project: sum([]byte(c.Layers[0].Lower)).hex()[:16], Ignoring: c.Ignoring, Copy: c.Copy, Clean: a.Clean, Writable: c.Writable}
	var hidden [][]stored.Path
	for _, layer := range c.Layers {
		root, err := (&scanner{offer: o, layer: layer, repo: c.Repo, hashes: known, skipped: a.Skipped}).scan(c.Ignoring.rules())
		if err != nil {
			return err
		}
		p.Roots, hidden = append(p.Roots, root), append(hidden, respell[stored.Path](layer.Hidden))
	}
	known.save()
	pack := packNodes(o.held)
	if err := l.offer(o, p, c.Seed); err != nil {
		return err
	}
	if err := errors.Join(fsx.RemoveAll(a.file("stage")), replace(a.file("sent"), pack, true)); err != nil {
		return err
	}
	a.Roots, a.Hidden, a.Clean, a.Unfetched = p.Roots, hidden, false, c.Writable
	l.unfetched.Store(a.Unfetched && !l.throwaway)
	return a.save()
}

func respell[To, From ~string](from []From) (to []To) {
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

// Seed lays the files of a folder over the home of a box that is open.
func Seed(l *Line, seed string) error {
	o := newOffer(newNodes(nil))
	defer o.close()
	return l.offer(o, push{SeedOnly: true}, seed)
}

func (l *Line) offer(o *offer, p push, seed string) (err error) {
	if seed != "" {
		s := &scanner{offer: o, layer: Layer{Lower: seed}, hashes: readHashes(""), skipped: func(string, error) {}}
		if p.Seed, err = s.scan(rules{off: true}); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err = l.ask(message{Verb: verbPush, Push: &p}, o, labour)
	return err
}

const nodesHeader = "cordon-nodes 1\n"

// packNodes makes the file sent: a header, and each node after its length.
func packNodes(held map[hash][]byte) []byte {
	data := []byte(nodesHeader)
	for _, h := range slices.Sorted(maps.Keys(held)) {
		data = append(binary.AppendUvarint(data, uint64(len(held[h]))), held[h]...)
	}
	return data
}

func readNodes(file string) (*nodes, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	n := newNodes(nil)
	data, ok := bytes.CutPrefix(data, []byte(nodesHeader))
	for ok && len(data) > 0 {
		size, read := binary.Uvarint(data)
		if ok = read > 0 && size <= uint64(len(data)-read); ok { //nolint:gosec // never negative
			node := data[read:][:size]
			n.held[sum(node)], data = node, data[read+len(node):]
		}
	}
	if !ok {
		return nil, fmt.Errorf("%s is damaged", file)
	}
	return n, nil
}
