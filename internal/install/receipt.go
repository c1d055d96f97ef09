package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"cordon/internal/fsx"
)

const receiptVersion = 1

// receipt records what Install made besides the hook, which the file itself
// cannot tell: an empty list of hooks may or may not have been there before.
type receipt struct {
	Version int      `json:"version"`
	Path    string   `json:"path"`
	Created bool     `json:"created,omitempty"`
	Dirs    []string `json:"dirs,omitempty"` // the deepest first
	Made    scaffold `json:"made"`
}

func (s Site) receiptPath(f *file) string {
	return filepath.Join(s.State, "installs", fsx.Sum([]byte(f.target))+".json")
}

func newReceipt(f *file) receipt {
	return receipt{Version: receiptVersion, Path: f.target, Created: f.info == nil, Dirs: f.missingDirs()}
}

// receipt never fails, since the hook must come out even when cordon's state is
// lost. Without one, whatever the hook leaves empty inside the file goes too.
func (s Site) receipt(f *file) receipt {
	if r, ok := readReceipt(s.receiptPath(f)); ok {
		return r
	}
	return receipt{Version: receiptVersion, Path: f.target, Made: scaffold{Keys: 2, Spread: true}}
}

func readReceipt(path string) (r receipt, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &r) == nil && r.Version == receiptVersion
	return r, ok
}

func (s Site) keep(f *file, r receipt) error {
	path := s.receiptPath(f)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = fsx.Replace(path, append(encode(r, "", ""), '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot note in cordon's state what is added to %s: %w", f.path, err)
	}
	return nil
}

// restore writes what is left of a file. One that Install made and that is
// empty again goes, with the directories made for it if they are empty too.
func (s Site) restore(f *file, data []byte, r receipt) error {
	if len(data) > 0 || !r.Created {
		return f.write(data)
	}
	if err := os.Remove(f.target); err != nil {
		return err
	}
	for _, dir := range r.Dirs {
		_ = syscall.Rmdir(dir)
	}
	_ = os.Remove(s.receiptPath(f))
	return nil
}
