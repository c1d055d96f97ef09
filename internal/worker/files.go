package worker

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// format is the version of every file that this package stores.
const format = 1

const suffix = ".json"

func save(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return fsx.Replace(path, append(data, '\n'), 0o600)
}

func load[T any](path string) (v T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return v, err
	}
	data = text.UTF8(data)
	var head struct{ Version int }
	if err = json.Unmarshal(data, &head); head.Version > format {
		return v, fault.New("%s was written by a newer cordon (format %d; this one reads %d)", path, head.Version, format).Hint("upgrade cordon")
	}
	if err != nil || head.Version < 1 || json.Unmarshal(data, &v) != nil {
		return v, fault.New("%s is damaged", path).Hint("remove it, and pair again")
	}
	return v, nil
}

// loadAll returns what it can read of a folder, in order, and names the rest in its error.
func loadAll[T any](dir string) (all []T, failed error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), suffix) || strings.HasPrefix(e.Name(), ".") {
			continue
		}
		if v, err := load[T](filepath.Join(dir, e.Name())); err == nil {
			all = append(all, v)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return all, failed
}
