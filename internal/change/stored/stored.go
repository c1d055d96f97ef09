// Package stored reads and writes the lists that a box keeps about its changes.
//
// A list is a JSON Lines file. The first line is a header,
//
//	{"format":"ledger","version":1,"count":2,"head":{...}}
//
// and exactly count items follow. A file is replaced as a whole, by rename.
// A path is a JSON string in which "%" and each byte outside printable ASCII
// is spelled %XX, because file names are bytes.
package stored

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"os"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// Version is that of every list whose head is not Versioned.
const Version = 1

// Versioned is the head of a list that has later versions. Each list is written
// in the first version that can hold it, so that older releases read all they can.
type Versioned interface {
	Versions() (needed, newest int)
}

func versions(head any) (needed, newest int) {
	if v, ok := head.(Versioned); ok {
		return v.Versions()
	}
	return Version, Version
}

type header[H any] struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Count   int    `json:"count"`
	Head    H      `json:"head"`
}

// Path is a path inside a tree, or "." for its top.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	b := make([]byte, 0, len(p))
	for _, c := range []byte(p) {
		if c < ' ' || c > '~' || c == '%' {
			b = fmt.Appendf(b, "%%%02X", c)
		} else {
			b = append(b, c)
		}
	}
	return b, nil
}

// UnmarshalText implements encoding.TextUnmarshaler. It refuses a path that
// could leave its tree.
func (p *Path) UnmarshalText(text []byte) error {
	s, err := url.PathUnescape(string(text))
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(s, "/") {
		if name == "" || name == ".." || name == "." && s != "." {
			return fmt.Errorf("bad path %q", s)
		}
	}
	*p = Path(s)
	return nil
}

// Write replaces file with a list of count items. The content is durable
// before the name is; the caller syncs the directory if the name must be.
func Write[H, T any](file, format string, head H, count int, items iter.Seq[T]) error {
	return fsx.Rewrite(file, func(f io.Writer) error {
		w := bufio.NewWriterSize(f, 64<<10)
		enc := json.NewEncoder(w)
		version, _ := versions(head)
		if err := enc.Encode(header[H]{format, version, count, head}); err != nil {
			return err
		}
		for item := range items {
			if err := enc.Encode(item); err != nil {
				return err
			}
		}
		return w.Flush()
	})
}

// Read calls each for every item in file, and returns the header's head. If
// each is nil it reads the header alone.
func Read[H, T any](file, format string, each func(*T)) (head H, err error) {
	f, err := os.Open(file)
	if err != nil {
		return head, err
	}
	defer f.Close()
	return decode[H](f, file, format, each)
}

func decode[H, T any](r io.Reader, file, format string, each func(*T)) (head H, err error) {
	dec := json.NewDecoder(r)
	var h header[json.RawMessage]
	if err := dec.Decode(&h); err != nil {
		return head, Damaged(file, err)
	}
	if h.Format != format {
		return head, Damaged(file, fmt.Errorf("it is not a %s", format))
	}
	_, newest := versions(head)
	if err := checkVersion(file, h.Version, newest); err != nil {
		return head, err
	}
	if err := json.Unmarshal(h.Head, &head); err != nil {
		return head, Damaged(file, err)
	}
	if each == nil {
		return head, nil
	}
	for range h.Count {
		item := new(T)
		if err := dec.Decode(item); err != nil {
			return head, Damaged(file, err)
		}
		each(item)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return head, Damaged(file, errors.New("it is longer than its header says"))
	}
	return head, nil
}

// CheckVersion refuses a version that this release cannot read.
func CheckVersion(file string, version int) error { return checkVersion(file, version, Version) }

func checkVersion(file string, version, newest int) error {
	switch {
	case version > newest:
		return fault.New("%s has format version %d, and this cordon reads up to %d", file, version, newest).
			Hint("upgrade cordon to use this box")
	case version < 1:
		return Damaged(file, errors.New("it has no version"))
	}
	return nil
}

// Damaged is the error for a file that cannot be understood.
func Damaged(file string, cause error) error {
	return fault.New("the box is damaged: %s: %v", file, cause).
		Hint("restore that file, or copy what you need from the box's upper folder and remove the box with `cordon rm --force`")
}
