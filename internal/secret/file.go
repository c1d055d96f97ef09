package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

const (
	fileVersion = 1
	maxFile     = 8 << 20
)

type file struct {
	Version int              `json:"version"`
	Secrets map[string]entry `json:"secrets"`
}

type entry struct {
	Value   []byte `json:"value,omitempty"`
	Keyring string `json:"keyring,omitempty"`
	Command string `json:"command,omitempty"`
}

// kind is empty unless exactly one field is set.
func (e entry) kind() Kind {
	switch value, keyring, command := len(e.Value) > 0, e.Keyring != "", e.Command != ""; {
	case value && !keyring && !command:
		return InFile
	case keyring && !value && !command:
		return InKeyring
	case command && !value && !keyring:
		return FromCommand
	}
	return ""
}

// Path is the store's file.
func (s *Store) Path() string { return filepath.Join(s.dir, "secrets.json") }

func (s *Store) read() (map[string]entry, error) {
	// A link could put the values, or a command, where a box can reach them.
	f, err := os.OpenFile(s.Path(), os.O_RDONLY|unix.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return map[string]entry{}, nil
	case errors.Is(err, syscall.ELOOP):
		return nil, fault.Usage("%s is a link, which could lead where a box can see", s.Path()).Hint("put the file itself there")
	case err != nil:
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	switch st, _ := info.Sys().(*sys.Stat); {
	case !info.Mode().IsRegular() || info.Size() > maxFile:
		return nil, fault.Usage("%s is not a file of at most %s", s.Path(), text.Size(maxFile)).Hint("move it away")
	case st == nil || int(st.Uid) != os.Geteuid():
		return nil, fault.Usage("%s belongs to another user", s.Path()).Hint("give this user a HOME of their own, as `sudo -H` does")
	case info.Mode().Perm()&0o077 != 0:
		return nil, fault.Usage("%s is open to other users", s.Path()).Hint("run: chmod 600 %s", text.Shell(s.Path()))
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, err
	}
	entries, err := parseFile(data)
	if err != nil {
		return nil, fault.Usage("cannot read %s: %w", s.Path(), err).
			Hint("%s", cmp.Or(fault.HintOf(err), "mend it, or move it away and store the secrets again"))
	}
	return entries, nil
}

// parseFile words its own errors, since those of package json quote the input.
func parseFile(data []byte) (map[string]entry, error) {
	var f file
	err := json.Unmarshal(bytes.TrimPrefix(fromUTF16(data), []byte("\ufeff")), &f)
	switch syntax, isSyntax := errors.AsType[*json.SyntaxError](err); {
	case isSyntax:
		return nil, fmt.Errorf("it is not JSON, at byte %d", syntax.Offset)
	case f.Version > fileVersion:
		return nil, fault.New("it was written by a newer cordon (format %d; this one reads %d)", f.Version, fileVersion).Hint("upgrade cordon")
	case err != nil || f.Version < 1 || f.Secrets == nil:
		return nil, errors.New("it is not a store of secrets")
	}
	for name, e := range f.Secrets {
		if err := CheckName(name); err != nil {
			return nil, errors.New("it holds a name that no secret can have")
		}
		if e.kind() == "" {
			return nil, fmt.Errorf("%s needs exactly one of value, keyring and command", name)
		}
	}
	return f.Secrets, nil
}

// edit changes the file under a lock, and replaces it whole.
func (s *Store) edit(change func(map[string]entry) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	dir, err := fsx.Lock(s.dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := s.read()
	if err != nil {
		return err
	}
	if err := change(entries); err != nil {
		return err
	}
	data, err := json.MarshalIndent(file{fileVersion, entries}, "", "  ")
	if err != nil {
		return err
	}
	if len(data) >= maxFile {
		return fault.New("the store would be over %s", text.Size(maxFile)).Hint("make room with `cordon secret rm NAME`")
	}
	err = fsx.Rewrite(s.Path(), func(w io.Writer) error {
		_, err := w.Write(append(data, '\n'))
		return err
	})
	if err != nil {
		return err
	}
	_ = dir.Sync() // the rename has happened, and some file systems cannot do this
	return nil
}
