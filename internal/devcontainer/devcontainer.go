// Package devcontainer reads the image, and nothing else, from a project's
// devcontainer.json. Its other keys would mount and run things on the host.
package devcontainer

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tailscale/hujson"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/trust"
)

const (
	maxSize = 1 << 20
	// maxBrackets bounds the depth to which the parser recurses.
	maxBrackets = 5000
)

// File is a project's devcontainer.json.
type File struct {
	Path string
	// Digest is of the very bytes that Image came from.
	Digest string
	Image  policy.Image
}

// Store remembers which content is trusted. It is apart from that of cordon.toml,
// so that an edit here does not take the project's policy from other backends.
func Store(state, project string) trust.Store {
	return trust.Of(filepath.Join(state, "devcontainer"), project)
}

// Read returns the project's file, or nil if it has none.
func Read(project string) (*File, error) {
	root, err := os.OpenRoot(project)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json"} {
		path := filepath.Join(project, name)
		data, err := readPlain(root, name)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, fault.Usage("cannot read %s: %w", path, err).Hint("make it a plain file in the project, or give --image")
		}
		image, err := parse(data)
		if err != nil {
			return nil, fault.Usage("%s: %w", path, err).Hint("cordon reads only its \"image\"; set that, or build the image yourself and give --image")
		}
		return &File{path, fmt.Sprintf("sha256:%x", sha256.Sum256(data)), image}, nil
	}
	return nil, nil
}

// Trusted is Read for a file that must be trusted as it stands.
func Trusted(state, project string) (*File, error) {
	f, err := Read(project)
	if f == nil {
		return nil, err
	}
	switch trusted, err := Store(state, project).Digest(); {
	case err != nil:
		return nil, err
	case trusted == "":
		return nil, fault.Usage("%s names an image, but is not trusted", f.Path).Hint("see and accept it with `cordon trust --devcontainer`, or give --image")
	case trusted != f.Digest:
		return nil, fault.Usage("%s has changed since it was trusted", f.Path).Hint("see and accept it with `cordon trust --devcontainer`, or give --image")
	}
	return f, nil
}

// readPlain follows no link out of the project, and does not wait on a FIFO.
func readPlain(root *os.Root, name string) ([]byte, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.ReadAll(io.LimitReader(f, maxSize+1))
}

func parse(data []byte) (image policy.Image, err error) {
	if len(data) > maxSize || bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxBrackets {
		return "", fmt.Errorf("it is over the limit of 1 MB or %d brackets", maxBrackets)
	}
	// A comment on the last line needs its end.
	plain, err := hujson.Standardize(append(bytes.Clone(text.UTF8(data)), '\n'))
	if err != nil {
		return "", fmt.Errorf("it is not JSON: %.200s", err.Error())
	}
	var keys map[string]json.RawMessage // a struct would take "Image" too, which no other tool does
	if json.Unmarshal(plain, &keys) != nil {
		return "", errors.New("it is not a JSON object")
	}
	for _, key := range []string{"build", "dockerFile", "dockerComposeFile"} {
		if keys[key] != nil {
			return "", fmt.Errorf("it has %q, and cordon builds no image and runs no Compose file", key)
		}
	}
	var name string
	if json.Unmarshal(keys["image"], &name) != nil || name == "" {
		return "", errors.New("it names no image")
	}
	err = image.UnmarshalText([]byte(name))
	return image, err
}
