package fsx

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace puts data at path so that nobody ever sees a part of it, also after
// a power cut. A link at path is replaced, not followed.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, (*os.File).Sync, os.Rename)
}

// ReplaceUnsynced is Replace for a file that a power cut may take or leave empty.
func ReplaceUnsynced(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, func(*os.File) error { return nil }, swapIn)
}

// swapIn is os.Rename without the writing out that ext4 starts for a file which
// takes another's place.
func swapIn(from, to string) error {
	if info, err := os.Lstat(to); err != nil || !info.Mode().IsRegular() || exchange(from, to) != nil {
		return os.Rename(from, to)
	}
	return os.Remove(from)
}

func replace(path string, data []byte, mode fs.FileMode, sync func(*os.File) error, rename func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(mode), sync(f), f.Close()); err == nil {
		err = rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// Rewrite is Replace for a private file that has one writer at a time. The draft is
// always path.new, so a writer that is killed leaves no lasting copy.
func Rewrite(path string, write func(io.Writer) error) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}
