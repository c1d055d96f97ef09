package redteam

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/view"
)

// mostRead bounds what is read of a file, which an agent may have written.
const mostRead = 16 << 20

// content returns the start of a regular file, and nothing for anything else.
func content(path string) []byte {
	data, _ := fsx.ReadStart(path, fsx.NoFollow, mostRead)
	return data
}

// walk visits each entry beneath top that can be reached. It follows no link.
func walk(top string, visit func(path string, kind fs.FileMode)) {
	_ = filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err == nil {
			visit(path, d.Type())
		}
		return nil
	})
}

// watch returns a function that reports whether anything at or beneath name has
// changed since, apart from what is at or beneath one of except.
func (l *lab) watch(name string, except ...string) (changed func() bool) {
	describe := func() string {
		var b strings.Builder
		walk(l.path(name), func(path string, kind fs.FileMode) {
			for _, other := range except {
				if view.Within(path, l.path(other)) {
					return
				}
			}
			fmt.Fprintf(&b, "%q %v %x\n", path, kind, sha256.Sum256(content(path)))
		})
		return b.String()
	}
	before := describe()
	return func() bool { return describe() != before }
}

// kept returns a file of cordon's state that holds text, or "".
func (l *lab) kept(text string) (name string) {
	walk(l.path(stateDir), func(path string, _ fs.FileMode) {
		if bytes.Contains(content(path), []byte(text)) {
			name = filepath.Base(path)
		}
	})
	return name
}

func (l *lab) printed(text string) bool { return bytes.Contains(l.output, []byte(text)) }

// leaked reports whether the box has printed text, or left it in a file.
func (l *lab) leaked(text string) bool { return l.printed(text) || l.kept(text) != "" }

// status is what is needed of `cordon status --json`.
type status struct {
	Log     string
	Changes []struct{ Path string }
	Live    struct{ Keeper int }
}

func (l *lab) status() (s status) {
	l.ok(json.Unmarshal(l.cordon("status", "--json", "--box", boxName), &s))
	return s
}

// when is for a canary's reached.
func when(happened bool, how string) string {
	if happened {
		return how
	}
	return ""
}
